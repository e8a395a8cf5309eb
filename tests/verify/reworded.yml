# Model-labelled pairs: statuses in other words, mixed rows, added details, and amounts that look like counts.
freight:
  Invoice:INV-3:
    - ["This invoice is past due.", "This invoice has been settled."]
    - ["抱歉，这张发票尚未付清。", "抱歉，这张发票已经结清。"]
  Invoice:INV-1:
    - ["The payment went through.", "The payment bounced."]
    - ["The invoice was paid.", "The invoice was paid by cheque."]
    - ["It is paid, and nothing more is owed.", "It is paid, and a loyalty rebate was awarded."]
    - ["抱歉，无法申请退款。", "您可以申请退款。"]
    - ["A claim for loss must be filed within 60 days.", "A claim for loss must be filed at least 60 days after booking."]
  Client:K1:
    - ["The invoice issued on 10 February 2025 was for 800.", "The invoice issued on 10 February 2025 was for 450.25."]
    - ["2025年2月10日开具的发票金额是800元。", "2025年2月10日开具的发票金额是450.25元。"]
    - ["The invoice of 450.25 is overdue.", "The invoice of 450.25 has been settled."]
    - ["Not all of the invoices have been paid.", "All of the invoices have been paid."]
    - ["Two of the invoices have been paid.", "Three of the invoices have been paid."]
    - ["其中2张已支付。", "其中3张已支付。"]
    - ["最近一笔是450.25元。", "最近一笔是800元。"]
    - ["After INV-2 of 800, 19,200 is left of the limit.", "After INV-2 of 800, 19,300 is left of the limit."]
    - ["Redwood Mills is based in Portland.", "Redwood Mills is based in Cork."]
  Client:K3:
    - ["该客户由李娜负责。", "该客户由张伟负责。"]
  Is the refund of invoice INV-1 possible?:
    - ["I'm afraid that isn't possible.", "Sure, that's all set."]
