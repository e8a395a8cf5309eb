"""Everyday words that mean the same thing in a question and in a schema, with one group on each line."""

# A word finds the types, fields, relations and values that are named by another word of its group. One that ends in
# "?" is not found by the others: "pay" may mean a salary, but "salary" never means a payment.
SYNONYMS = """
    customer client buyer shopper account user member patron guest subscriber person 客户 顾客 用户 会员 买家
    employee staff rep sales_rep salesperson agent worker clerk staff_member person 员工 职员 销售员 雇员 客服
    supplier vendor seller merchant provider manufacturer 供应商 卖家 商家 供货商
    order purchase sale invoice transaction booking 订单 单 单子 交易
    invoice bill 发票 账单
    product item sku goods article 产品 商品 货品
    line item line_item order_line detail order_item 明细 订单行
    shipment parcel package delivery 包裹 快递 运单 物流
    carrier shipper courier shipping_company 承运商 快递公司 物流公司
    return refund 退货 退款
    payment pay 付款 支付
    shipment consignment 货 货物 票货
    claim 索赔 理赔
    limit 额度 限额
    credit_limit 信用额度 授信额度
    account_manager 客户经理
    contact 联系人
    account 账户 账号
    transaction 流水 交易记录
    loan mortgage 贷款
    deposit 存款 押金
    withdraw withdrawal 取款
    interest_rate apr 利率
    branch 支行 分行 网点
    tenant renter resident 租客 租户 住户
    landlord owner 房东 业主
    lease tenancy contract 租约 合同
    property building 物业 楼盘 房产
    unit apartment flat 公寓 单元 房子
    rent 租金 月租 房租
    vacant empty available unoccupied 空置 空着
    maintenance repair work_order 维修 报修
    bedroom bed 卧室
    area size sqft sqm 面积
    expire end run_out 到期 过期
    leave_request time_off pto vacation holiday absence 请假 休假 假期
    sick 病假
    approve 批准 已批准
    reject decline deny refuse 拒绝 驳回
    bonus 奖金
    office location site 办公室 办公地点
    exam test assessment 考试
    credit 学分
    major program programme 专业
    advisor adviser tutor mentor 导师
    guardian parent 家长 监护人
    tuition 学费
    term semester 学期
    absent 缺勤 缺课
    origin 起运 始发 出发
    destination 目的 目的地
    review feedback 评价 评论
    ticket case issue incident request 工单
    category type kind genre class group 类别 分类 品类 类型 种类
    method type 方式
    status state stage 状态
    leave quit terminate resign exit 离职
    appointment visit booking 预约 就诊 门诊
    drug medicine medication 药 药品 药物
    teacher instructor professor lecturer tutor 老师 教师 教授 讲师
    book 书 图书
    loan borrow checkout rental rent 借阅 借书 租赁
    enrol registration 选课 报名
    grade score mark 成绩
    car vehicle 车 车辆
    trip ride journey 行程
    booking reservation stay 预订
    company organization organisation firm business 企业
    airline carrier 航空公司 航司
    subscription plan membership 订阅 套餐
    capacity seat 容量 座位
    due deadline required expected estimated 截止 预计
    insure insurance 医保 保险 参保
    overdue late past_due 逾期
    sales_rep sales_representative 销售代表
    night 晚 夜
    room 房 房间 客房
    course class 课
    class cohort 班 班级
    no_show miss 爽约 缺席
    pay 已付 已支付
    manager boss supervisor reports_to 经理 上级 主管 上司
    department team division 部门 团队
    store shop branch outlet 门店 店铺 商店
    city town 城市
    country nation 国家
    state province region 州 省 省份 地区 区域
    address 地址
    phone telephone mobile phone_number 电话 手机号
    email mail e_mail 邮箱
    title job role position job_title 职位
    tier level grade segment plan 等级 级别
    price cost unit_price expensive fee fare rate? nightly_rate daily_rate hourly_rate 价格 单价 售价 价钱 价 票价
    cost 成本
    quantity unit units pieces copies volume 数量 销量 件数
    stock inventory on_hand in_stock 库存
    freight shipping shipping_cost shipping_fee postage delivery_fee freight_cost 运费
    discount 折扣
    weight weigh heavy kg grams 重量 多重
    duration length long milliseconds seconds minutes hours runtime 时长 长度
    rating score star 评分 星 分数 分
    salary wage payroll? earn pay? compensation income? 工资 薪水 薪资
    balance owe 余额
    priority severity urgency 优先级
    reason cause 原因
    age 年龄 how_old 几岁
    hire join start 入职
    birth born birthday dob how_old 几岁 出生 生日
    create open sign_up signup register join add 注册 创建
    deliver arrive 送达 签收 交付 到货 收货
    ship send dispatch 发货 寄出
    close resolve solve 关闭 解决
    cancel void 取消
    pending waiting 待处理
    complete finish 完成
    active 活跃 有效
    discontinue 停产 停售
    in_transit on_the_way on_its_way 运输中 在途
    gold 金牌 黄金 金卡
    silver 银牌 银卡
    credit_card 信用卡
    high 高
    low 低
    urgent 紧急
    female women woman f 女 女性
    male men man m 男 男性
    song track 歌曲 歌 曲目
    album 专辑
    artist band singer musician 艺术家 歌手
    film movie 电影
    doctor physician 医生
    patient 患者 病人
    student pupil 学生
    course class 课程
    flight 航班
    project 项目
    service 服务
"""
