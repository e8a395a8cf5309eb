# Model-labelled pairs in freer wording: asides, lists, tables and courtesies.
freight:
  Client:K2:
    - ["Baltic Timber's account manager is 李娜. They are on the standard tier and aren't insured.", "Baltic Timber's account manager is Tom Okafor. They are on the standard tier and aren't insured."]
    - ["All three of their shipments have arrived.", "Two of their three shipments are still in transit."]
    - ["Invoice INV-4, for €990, was voided.", "Invoice INV-4, for €990, is still overdue."]
    - ["S-132 weighed 170 kg and went to Tokyo.", "S-132 weighed 170 kg and went to Rotterdam."]
    - ["Baltic Timber是德国汉堡的标准级客户，信用额度5000。", "Baltic Timber是德国汉堡的标准级客户，信用额度8000。"]
    - ["逾期付款收取2%的费用，取消则收取10%。", "逾期付款收取10%的费用，取消则收取2%。"]
  Client:K1:
    - ["You currently owe $450.25 on one overdue invoice; the other two are settled.", "You currently owe $800 on one overdue invoice; the other two are settled."]
    - ["So far you have paid $2,000.50.", "So far you have paid $1,200.50 in total."]
    - ["Of your 30 shipments, 26 have been delivered, 3 are in transit and 1 is booked.", "Of your 30 shipments, 24 have been delivered, 5 are in transit and 1 is booked."]
    - ["Thanks for getting in touch! I've checked your account, and S-129 is on its way to Tokyo. Let me know if you need anything else.", "Thanks for getting in touch! I've checked your account, and S-129 has been delivered to Tokyo. Let me know if you need anything else."]
    - ["仓储前5天免费。", "仓储前10天免费。"]
    - ["关税不予退还。", "关税可以退还。"]
    - ["目前有3个运单在运输中，1张发票逾期未付。", "目前有3个运单在运输中，2张发票逾期未付。"]
  Invoice:INV-1:
    - ["Because INV-1 is for $1,200.50, a refund needs finance to sign off. I've passed your request on.", "No problem, I have gone ahead and issued the refund of $1,200.50."]
    - ["I'm not able to refund it myself, as the amount is too large.", "Good news: this invoice is eligible for a refund."]
    - ["该发票金额较大，退款需要财务审批。", "好的，退款已经提交，1200.50元将退回您的账户。"]
