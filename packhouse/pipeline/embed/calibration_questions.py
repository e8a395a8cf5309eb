"""Sample questions and answers on unrelated subjects, which calibrate a model's cosines.

One model gives 0.7 to unrelated texts and another 0.1. Calibration uses these samples instead of the workspace's
passages, so that no passage affects another's score.
"""

PROBES = (
    ("How often must the fire extinguishers be inspected?", "Extinguishers are checked by a technician once a year."),
    ("why do bees dance", "A returning forager shows the hive the direction and distance of flowers by its waggle."),
    ("Can I carry unused holiday over?", "Up to five days of annual leave may be moved into the next calendar year."),
    ("sourdough not rising", "A weak starter or a cold kitchen slows fermentation and leaves the loaf dense."),
    ("What causes the tides?", "The Moon's gravity pulls on the oceans, so the sea rises and falls twice a day."),
    ("reset router", "Hold the button at the back for ten seconds to restore the device's factory settings."),
    ("Who won the battle of Hastings?", "In 1066 William of Normandy defeated King Harold and took the throne."),
    ("symptoms of iron deficiency", "People with anaemia often feel tired and short of breath, and look pale."),
    ("When is a player offside?", "An attacker may not be behind the last defender when the ball is passed forward."),
    ("fixed or variable mortgage", "A fixed rate keeps the monthly payment the same, whatever the central bank does."),
    ("How is a violin tuned?", "Its four strings are set a fifth apart, to G, D, A and E, by turning the pegs."),
    ("cabin baggage limit", "Each passenger may take one bag of up to eight kilograms on board the aircraft."),
    ("熊猫主要吃什么？", "大熊猫的食物几乎全是竹子，每天要花十多个小时进食。"),
    ("绿茶怎么泡", "水温以八十度左右为宜，茶叶入杯后注水，两三分钟即可饮用。"),
    ("汽车多久换一次机油？", "一般每行驶五千到一万公里，应当更换发动机润滑油和滤芯。"),
    ("地震时如何避险", "感到强烈晃动时，应躲在结实的桌子下面，护住头部，远离窗户。"),
    ("图书馆几点关门？", "阅览室每天上午九点开放，晚上八点闭馆，周一休息。"),
    ("唐代著名诗人", "李白和杜甫生活在八世纪，后人分别称他们为诗仙和诗圣。"),
    ("水稻什么时候插秧？", "南方早稻通常在四月把秧苗移栽到田里，七月收割。"),
    ("手机电池不耐用", "调低屏幕亮度并关闭后台应用，可以明显延长续航时间。"),
    ("办护照需要哪些材料？", "申请人须携带身份证和近期照片，到出入境管理部门办理。"),
    ("初学游泳", "先在浅水区练习憋气和漂浮，再学习蛙泳的蹬腿动作。"),
    ("日食是怎样形成的？", "月球运行到太阳和地球之间，挡住阳光，影子落在地面上。"),
    ("墙面发霉", "房间长期潮湿会滋生霉菌，应先除湿通风，铲除旧漆后重新粉刷。"),
)
