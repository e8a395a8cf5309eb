"""The names, codes and adjectives of countries, so that "irish" finds the value `Ireland`."""

from packhouse.questions.data.words import key_of, phrases_in

_COUNTRIES = """
    usa us united_states america american 美国,
    uk gb united_kingdom britain british england 英国, china cn chinese 中国,
    germany de german 德国, france fr french 法国, brazil br brazilian 巴西, canada ca canadian 加拿大,
    japan jp japanese 日本, italy italian 意大利, spain es spanish 西班牙, india indian 印度, mexico mx mexican 墨西哥,
    australia au australian 澳大利亚, sweden se swedish 瑞典, ireland ie irish 爱尔兰, portugal pt portuguese 葡萄牙,
    netherlands nl holland dutch 荷兰, switzerland ch swiss 瑞士, poland pl polish 波兰, denmark dk danish 丹麦,
    norway norwegian, finland fi finnish, belgium belgian, austria austrian, greece greek, turkey turkish,
    russia russian, ukraine ukrainian, czechia czech_republic czech, hungary hungarian, romania romanian,
    bulgaria bulgarian, croatia croatian, serbia serbian, slovakia slovak, iceland icelandic, estonia estonian,
    latvia latvian, lithuania lithuanian, scotland scottish, wales welsh, korea south_korea kr korean 韩国,
    singapore sg singaporean, thailand thai, vietnam vietnamese, malaysia malaysian, indonesia indonesian,
    philippines filipino, pakistan pakistani, bangladesh bangladeshi, israel israeli, iran iranian, iraq iraqi,
    saudi_arabia saudi, uae united_arab_emirates emirati, egypt egyptian, morocco moroccan, nigeria nigerian,
    kenya kenyan, ghana ghanaian, ethiopia ethiopian, south_africa south_african, argentina argentine argentinian,
    chile chilean, colombia colombian, peru peruvian, venezuela venezuelan, cuba cuban
"""
COUNTRY_GROUPS = [phrases_in(group) for group in _COUNTRIES.split(",")]
COUNTRY_WORDS = {key_of(word) for group in COUNTRY_GROUPS for word in group}
