# Model-labelled pairs in the manner of a support agent's replies.
freight:
  Client:K1:
    - ["Redwood Mills (K1) is a gold-tier client based in Portland, with a credit limit of $20,000 [1].", "Redwood Mills (K1) is a standard-tier client based in Portland, with a credit limit of $20,000 [1]."]
    - ["INV-1 ($1,200.50) and INV-2 ($800) are both paid, while INV-3 ($450.25) is overdue.", "INV-1 ($800) and INV-2 ($1,200.50) are both paid, while INV-3 ($450.25) is overdue."]
    - ["The client has no outstanding invoices apart from INV-3.", "All of the client's invoices have been paid."]
    - ["Their oldest invoice is INV-1, issued on January 10.", "Their oldest invoice is INV-3, issued on March 10."]
    - ["The pack shows some of the 30 shipments. The newest one was booked on April 1, 2025.", "The pack shows some of the 30 shipments. The newest one was booked on March 29, 2025."]
    - ["They have more than 25 shipments.", "They have fewer than 20 shipments."]
    - ["INV-1 is larger than INV-2.", "INV-2 is larger than INV-1."]
    - ["Your invoice INV-3 is overdue.", "Your invoice INV-3 is paid."]
    - ["If you pay late, a 2% fee applies; on INV-3 that would be about $9.", "If you pay late, a 5% fee applies."]
    - ["您好！Redwood Mills是金牌客户，客户经理是Tom Okafor。如有其他问题，请随时联系我们。", "您好！Redwood Mills是金牌客户，客户经理是李娜。如有其他问题，请随时联系我们。"]
    - ["发票INV-3的到期日是2025年4月9日，目前尚未支付。", "发票INV-3的到期日是2025年3月10日，目前尚未支付。"]
    - ["三张发票合计2,450.75元，平均每张约817元。", "三张发票合计2,000.50元。"]
    - ["运单S-128正在运输途中，目的地是新加坡。", "运单S-128正在运输途中，目的地是东京。"]
    - ["金额最大的一张发票是INV-1。", "金额最大的一张发票是INV-3。"]
    - ["丢件索赔的期限是两个月。", "丢件索赔的期限是一个月。"]
  Employee:E4:
    - ["Priya is a trainee in the Chicago office and works under Tom Okafor, who in turn reports to Maria Keller.", "Priya is a trainee in the Chicago office and works under Maria Keller, who in turn reports to Tom Okafor."]
    - ["Nobody reports to Priya. She started on 8 January 2024.", "Tom reports to Priya. She started on 8 January 2024."]
    - ["Priya Nair在芝加哥办公室工作，直属领导是Tom Okafor。", "Priya Nair在伦敦办公室工作，直属领导是Tom Okafor。"]
  Shipment:S-133:
    - ["Shipment S-133 belongs to Baltic Timber and was delivered to Rotterdam.", "Shipment S-133 belongs to Redwood Mills and was delivered to Rotterdam."]
    - ["It weighs 240 kg.", "It weighs 170 kg."]
    - ["Baltic Timber, a German company, booked it on 10 April.", "Baltic Timber, a Chinese company, booked it on 10 April."]
  Invoice:INV-2:
    - ["Yes, INV-2 qualifies for a refund, since it is only $800.", "Unfortunately INV-2 is not eligible for a refund."]
  What is the late payment fee?:
    - ["Late payments incur a 2% fee [1], and cancellations 10%.", "Late payments incur a 10% fee [1], and cancellations 2%."]
  Which invoices are overdue?:
    - ["Only one invoice is overdue: INV-3, for $450.25, billed to Redwood Mills.", "Only one invoice is overdue: INV-3, for $450.25, billed to Baltic Timber."]
  Who does Tom Okafor report to?:
    - ["Maria Keller.", "Priya Nair."]
    - ["He reports to Maria Keller, the Director.", "He reports to Priya Nair, the Trainee."]
shop:
  Return:RT-302:
    - ["The return for order 1001 has been approved by Kestrel Appliances, but the money has not been received yet.", "The refund for RT-302 has been received from Kestrel Appliances."]
    - ["Kestrel offers a two-year warranty.", "Kestrel offers a one-year warranty."]
    - ["供应商的保修期为24个月，退款应在批准后60天内支付。", "供应商的保修期为12个月，退款应在批准后60天内支付。"]
  Supplier:S1:
    - ["Alder Ceramics is a British supplier that we pay within 30 days. Ending the contract takes 60 days' notice.", "Alder Ceramics is a British supplier that we pay within 60 days. Ending the contract takes 30 days' notice."]
    - ["Breakage over 2% is refunded if we report it within a week.", "Breakage over 2% is refunded if we report it within 30 days."]
