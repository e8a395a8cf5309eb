"""The everyday English and Chinese that questions about data are asked in. None of it belongs to one schema."""

import re
from collections import defaultdict

from packhouse.questions.data.countries import COUNTRY_GROUPS
from packhouse.questions.data.synonyms import SYNONYMS
from packhouse.questions.data.words import WORD, Key, key_of, phrases_in

# A role after a colon names what is measured: "cheapest" is the lowest price.
_ROLES = {
    "count": "how_many number_of no_of num_of count count_of counts headcount total_number_of total_number"
    " total_count number 多少个 多少笔 多少条 多少位 多少家 多少名 多少张 多少种 多少次 几个 几笔 几条 几位 几家 几名"
    " 几张 几种 几次 几 多少票 多少批 多少套 多少户 多少门 多少间 多少份 多少台 多少辆 多少本 多少节 多少起 多少项"
    " 多少人 几人 人数 多少单 几单 多少件 几件 多少款 个数 总数 笔数 次数 数目 数 how_often how_many_times",
    "how_much": "how_much 多少",
    "sum": "total totals sum altogether in_total overall combined all_together add_up lifetime 总 总共 一共 共 合计"
    " 总计 累计 总和",
    "avg": "average avg mean typical on_average 平均 均",
    "share": "percent percentage share proportion fraction pct rate ratio % 率 比率 比例 占比 百分比 百分之几",
    "most": "most the_most more 最多 更多",
    "least": "least fewest fewer less 最少 更少",
    "highest": "higher bigger peak highest largest biggest greatest max maximum top best leading 最高 最大 最好 前"
    " 排名 排行 rank ranking",
    "lowest": "lowest smallest min minimum bottom worst 最低 最小 最差",
    "highest:price": "most_expensive priciest dearest costliest 最贵",
    "lowest:price": "cheapest least_expensive 最便宜",
    "highest:revenue": "most_valuable",
    "highest:weight": "heaviest 最重",
    "lowest:weight": "lightest 最轻",
    "highest:duration": "longest slowest 最长 最久 最慢",
    "lowest:duration": "shortest fastest quickest 最短 最快",
    "highest:quantity": "best_selling bestselling best_seller best_sellers bestseller bestsellers top_selling"
    " most_sold sells_best sell_best 最畅销 卖得最好 卖的最好 最好卖",
    "lowest:quantity": "worst_selling least_sold",
    "highest:rows": "most_popular most_common most_frequent most_often most_frequently busiest most_active"
    " commonest most_used favourite favorite 最常见 最常用 最常 最受欢迎 最忙",
    "lowest:rows": "least_popular least_common rarest least_often quietest least_used",
    "latest": "latest last newest most_recent most_recently recent recently last_time 最近 最新 最后 最晚 上一 上次"
    " 最近一次 最后一次 上一次",
    "earliest": "first earliest 最早 第一次 首次 第一 首 longest_serving most_senior here_the_longest here_longest"
    " with_us_the_longest with_us_longest longest_tenure longest_tenured 工龄最长 资历最老",
    "oldest": "oldest 年龄最大 最老",
    "youngest": "youngest 最年轻 年龄最小",
    "nth:2": "second 2nd 第二",
    "nth:3": "third 3rd 第三",
    "nth:4": "fourth 4th 第四",
    "nth:5": "fifth 5th 第五",
    "late:>": "late delayed overdue behind_schedule 延迟 延误 逾期 迟到 超时 晚点",
    "late:<=": "on_time 准时 按时",
    "late:<": "early ahead_of_schedule 提前",
    "span": "how_long how_many_days days_to days_from days_between time_to time_from time_between lead_time turnaround"
    " 多久 多长时间 多少天 几天 天数 耗时",
    "new": "new 新增 新",
    "both": "both 同时 既",
    "where": "where where's wheres 哪里 在哪 哪儿 到哪",
    "each": "per each every for_each grouped_by group_by broken_down_by breakdown_by split_by 每个 每位 每种 每家 每"
    " 各个 各 按照 按",
    "breakdown": "breakdown distribution split 分布",
    "by": "by",
    "which": "which what what's whats list show 哪个 哪些 哪家 哪位 哪种 哪一个 哪一 哪 什么 列出 any all",
    "who": "who who's whos whom whose 谁",
    "when": "when what_date what_time 什么时候 何时 哪天",
    "distinct": "distinct different unique 不同",
    "not": "not no never without except excluding non none isn't isnt aren't arent wasn't wasnt weren't werent"
    " hasn't hasnt haven't havent didn't didnt don't dont doesn't doesnt other_than outside missing zero out_of"
    " yet_to 没有 没 未 不是 不在 不 除了 从未 无 非",
    "or": "or vs versus compared_to compared_with 或 或者 还是",
    "mine": "my mine i i've ive i'm 我的 我",
    "them": "he she him her his they them their it its this these those 他 她 它 他们 她们 这个 该",
    "period:day": "day days daily date 天 日",
    "period:month": "over_time trend month months monthly 月 月份 月度",
    "period:year": "year years yearly annual annually 年 年份 年度",
    "policy": "policy policies rule rules allowed permitted eligible entitled must should can could may have_to"
    " has_to need_to how_to how_do_i how_do_we how_does how_soon why if explain means meaning define"
    " 可以 能 能否 允许 规定 规则 政策 必须 应该 如何 怎么 怎样 为什么 如果 流程",
}
_FILLER = """a an the of in on at to for from with within into and is are was were be been being am do does did done
    have has had having there there's theres that that's as so far ever still yet currently current now right just
    please pls plz thanks thank thx hi hey hello ok okay um uh hmm me us we we've weve our ours you your tell give
    find get got see know look up out pull check want need like would will quick quickly question about roughly
    approximately exactly actually again also then than one ones time times record records row rows entry entries
    data database system db file exist exists can_you could_you can_u can_i_see can_i_get can_i_have i_want i_need
    i_need_to i_want_to i'd_like i_would_like i_wonder do_you_know let_me_know all_time of_all_time to_date so_far
    at_the_moment in_all at_all sorted ordered_by sort order_by down how whole entire across among
    between during via through using u r s whether compare kind kinds sort_of name names named called
    details detail info information anything something anyone anybody thing things stuff single only
    going often usually typically generally really basically like dude mate lately else other others already been till
    until
    dr mr mrs ms prof whatever whichever gimme lemme wanna gonna ya ur yo oh well but or_not or_so say said made_up
    made_it listed_as marked_as out_there
    calculate compute work_out figure_out figure display fetch return_me summary overview stats id ids ref whos_got
    extra additional bro sup atm rn asap exact full_list here off
    happening happened up_to btw lol kindly wondering curious remind some someone
    的 了 吗 呢 吧 啊 呀 是 在 有 和 与 及 个 笔 条 位 家 名 张 种 次 件 款 一 过 得 都 还 已 已经 请 请问 帮我 给我
    告诉我 我想知道
    查 查询 查一下 看看 看 一下 我们 你们 咱们 目前 现在 当前 所有 全部 分别 里 中 从 到 给 被 把 为 于 来自 属于 位于
    统计
    叫 类 通过 经由 名字 情况 记录 那 这 是否 有没有 至今 下 做 用 使用 共有 人 地 信息 一共有 到底 究竟 大概 大约
    来着 哈 嘛 哦
    啦 票 批 套 户 节 堂 座 栋 幢 处 起 宗 例 封 篇 艘 趟 每票 每批 有限公司 在职
    麻烦 帮忙 帮 想 知道 算 算一下 计算 显示 列 出 一些 些 名单 列表 清单 详情 总体 整体 公司 店里 系统 上 内 间 期间
    由 向 对 跟 并 且 而且 以及 其中 之 所 着 就 才 只 又 也 来 去 往 门 台 本 部 辆 架 场 项 份 叫什么 叫做 名称 姓名
    是不是 曾经 当时 进行 发生 产生 一个"""
# They only say that two things are related, which the path between their types says too.
_LINKING_VERBS = """place make put take handle process manage serve work live base locate belong own hold contain
    include
    come go bring create raise submit log issue write record run use supply provide carry offer sell buy purchase
    assign associate link relate involve appear feature list mark generate cover teach attend enrol enroll book
    operate perform produce release publish file give receive keep employ look_after deal responsible support
    treat see visit rent borrow report sit register send ship order get fly play sing direct act study stay watch listen
    drive charge host represent fill fulfil fulfill look pick choose earn reside headquarter schedule post add enter
    join open
    read source import stuck sitting look_after take_care in_charge head own occupy lease mentor advise coach
    报了 报过 运 运了 运过 带 教过 任教 讲授 租 租了 持有 拥有 办 办理 申请
    处理 负责 提供 供应 包含 包括 购买 买 卖 销售 下单 创建 提交 住 工作 管理 经手 卖出 售出 订购 订 接 看过 住在 居住
    发往 寄往 送到 运送 开 开出 选 教 写 住 住过 入住过 飞 演 唱 上过 用过 去过 借 任职 就职 生产 制造 承运 参加"""
_CREATING_VERBS = """place make create raise submit log issue write record take book receive get generate post add
    enter run 下单 创建 提交 开"""
_MONEY = """多少钱 总价 成交额 交易额 业绩 费用 赚 brought_in bring_in takings revenue spend spending spender sales
    turnover money worth amount value earn income gross gmv billed pay
    金额 总额 总金额 销售额 营收 收入 消费 消费额 花 花费 花钱 钱 营业额"""
MONEY_FIELDS = [
    key_of(name)[0] for name in phrases_in("total revenue amount sales subtotal value 金额 fare fee charge")
]
"""What a field that holds a row's worth may be called, the likeliest first."""

ROLES = {tuple(WORD.findall(phrase)): role for role, listing in _ROLES.items() for phrase in phrases_in(listing)}
"""By the words as they are written, in lower case: "rated" is not "rate", nor "lasting" "last"."""
FILLER = {tuple(WORD.findall(phrase)) for phrase in phrases_in(_FILLER)}
LINKING_VERBS = set(map(key_of, phrases_in(_LINKING_VERBS)))
MONEY_WORDS = set(map(key_of, phrases_in(_MONEY)))


def synonym_table(groups: list[list[str]]) -> dict[Key, list[Key]]:
    table: dict[Key, list[Key]] = defaultdict(list)
    for group in groups:
        keys = list(map(key_of, group))
        targets = [key_of(word) for word in group if not word.endswith("?")]
        for key in keys:
            table[key] += [other for other in targets if other != key and other not in table[key]]
    return dict(table)


SYNONYM_GROUPS = [phrases_in(line) for line in SYNONYMS.strip().splitlines()] + COUNTRY_GROUPS
CREATING_VERBS = set(map(key_of, phrases_in(_CREATING_VERBS)))
PRICE_WORDS = set(map(key_of, phrases_in("cost price charge fee 价格 价钱")))
WAGE_WORDS = set(map(key_of, phrases_in("earn pay income 收入 赚")))
FILLER_OR_VALUE = {"current", "single", "other", "extra", "additional"}
"""Words that mean nothing, unless they are a value of the type after them, as in "current loans"."""
OWING_WORDS = set(phrases_in("owe owes owed owing 欠 欠款 拖欠"))
SHORTHAND = dict(
    pair.split(":")
    for pair in phrases_in(
        "w/o:without w/:with w:with b4:before abt:about ppl:people yr:year yrs:years wk:week mth:month hw:how wat:what"
        " wht:what whn:when hav:have tot:total ttl:total btwn:between custs:customers emps:employees depts:departments"
        " accts:accounts mgrs:managers"
    )
)
VERB_FORM = re.compile(
    r"(?:[a-z]{2}[a-df-z]ed(?: (?:up|in|out|on|at|by|to))?"
    r"|^(?:paid|sold|bought|spent|spends?|sent|made|took|taken|left|born|pay|buy|sell|earns?)"
    r"|^(?:下单|花|花费|消费|发货|送达|签收|付款|支付))$"
)


def _stems(listing: str) -> set[str]:
    return {word for phrase in phrases_in(listing) for word in key_of(phrase)}


FIELD_NAMES = {
    meaning: _stems(listing)
    for meaning, listing in {
        "price": "price cost fee fare premium rent 价",
        "tariff": "nightly daily hourly monthly weekly rental room base",
        "quantity": "quantity units pieces copies 量",
        "stock": "stock inventory hand reorder per available 库",
        "discount": "discount 折",
        "weight": "weight kg grams 重",
        "duration": "duration minutes mins seconds milliseconds ms hours runtime length nights days",
        "place": "city country state region province",
        "age": "age 龄",
        "average": "rating score stars grade gpa age percent pct rate ratio satisfaction delay 评",
        "level": "price salary wage weight height length level limit capacity 价",
        "not_amount": "freight shipping tax discount tip count quantity units items minutes hours seats points number",
        "start": "start begin from",
        "end": "end until finish expire",
        "exit": "terminate termination exit left resign resignation 离",
        "birth": "birth born dob birthday birthdate",
        "deadline": "due deadline required estimated expected promised limit expiry expires eta",
        "finish": "deliver arrive return complete close resolve finish pay ship actual",
        "outgoing": "return refund chargeback claim dispute complaint fine penalty expense reimbursement",
        "holding": "balance principal salary budget premium",
        "product": "product item sku article track book drug dish",
        "customer": "customer client buyer user member guest patient student passenger",
        "person": "customer client buyer user member guest patient student passenger employee staff agent doctor"
        " teacher"
        " instructor driver author artist person owner supplier seller vendor rep technician manager player shipper"
        " carrier tenant landlord advisor officer borrower guardian",
        "personal": "birth dob gender email surname",
    }.items()
}
"""The words by which a field's or a type's name shows what it holds."""
PREPOSITION_HINTS = {
    **dict.fromkeys(["from", "of", "从"], _stems("from origin source depart departure start pickup sender")),
    **dict.fromkeys(["to", "into", "到", "往"], _stems("destination dest arrive arrival target end dropoff recipient")),
}
"""The words in a relation's name that a preposition points to."""
DOERS = {
    key_of(verb): key_of(doers)
    for verbs, doers in {
        "buy order spend spender pay purchase place 买 购买 下单 花 消费": "customer",
        "sell handle process take 卖 处理 经手": "employee seller",
        "supply make 供应 提供": "supplier",
        "ship deliver 运送": "carrier",
        "teach 教": "teacher",
        "treat 看": "doctor",
    }.items()
    for verb in verbs.split()
}
"""Who is likely to be meant by "who", given the verb."""
HIERARCHY_WORDS = {
    phrase: usage
    for usage, listing in {
        "noun up": "manager managers manager's boss bosses boss's supervisor supervisors supervisor's 上级 上司 经理"
        " 主管 领导 老板",
        "noun down": "direct_reports direct_report subordinates subordinate underlings 下属 手下 下级",
        "verb up": "report reports reporting reported report_to reports_to reporting_to work_for works_for work_under"
        " works_under under 汇报",
        "verb down": "manage manages managing supervise supervises oversee oversees lead leads 管理 管",
    }.items()
    for phrase in phrases_in(listing)
}
SUPERIOR_STEMS = _stems("report manager boss supervisor supervise lead")
UNITS = {
    word: (meaning, size)
    for meaning, sizes in {
        "duration": {
            "ms milliseconds": 1,
            "second seconds secs 秒": 1000,
            "min mins minute minutes 分钟": 60_000,
            "hour hours hrs 小时": 3_600_000,
            "day days 天": 86_400_000,
        },
        "weight": {"g gram grams 克": 1, "kg kgs kilo kilos 公斤 千克": 1000},
        "age": {"years_old 岁": 1},
    }.items()
    for words, size in sizes.items()
    for word in phrases_in(words)
}
"""What each unit measures, and its size in the smallest unit of that kind."""
