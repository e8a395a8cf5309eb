# Model-labelled paraphrases of passages: the right one, the wrong one, and the sentence that they are about.
freight:
  Client:K1:
    - ["There is no charge for the first 5 days of storage.", "Storage is charged from the first day.", "Storage is free for 5 days."]
    - ["We do not give customs duties back.", "You can get your customs duties back.", "Customs duties are not refundable."]
    - ["Customs duties are non-refundable.", "Customs duties will be refunded.", "Customs duties are not refundable."]
    - ["As a gold client you may phone us to change a booking.", "Gold clients cannot change a booking by phone.", "Gold clients can change a booking by phone."]
    - ["You have a month from delivery to claim for damage.", "You have a month from booking to claim for damage.", "A claim for damage must be filed within 30 days of delivery."]
    - ["Cancelling costs 10%.", "Cancellation is free.", "Late payment carries a fee of 2% and cancellation carries a fee of 10%."]
    - ["A claim for loss cannot be filed after 60 days.", "A claim for loss can be filed at any time.", "A claim for loss must be filed within 60 days of booking."]
shop:
  Return:RT-302:
    - ["Limescale damage is not covered by the warranty.", "Limescale damage is covered by the warranty.", "Kestrel repairs or replaces a faulty appliance for 24 months, except for damage caused by limescale."]
    - ["Kestrel will repair or replace a faulty appliance.", "Kestrel does not repair or replace a faulty appliance.", "Kestrel repairs or replaces a faulty appliance for 24 months, except for damage caused by limescale."]
    - ["Finance books the return once the money is in.", "Finance books the return before the money arrives.", "It pays the refund for a return within 60 days of approving it, and finance books the return when that money arrives."]
    - ["Outages over 4 hours need 30 days' notice.", "Outages over 30 hours need 4 days' notice.", "We must give 30 days' notice before any outage of the portal that lasts longer than 4 hours."]
  Order:1072:
    - ["If a parcel is lost, you choose between a resend and a refund to the original payment method.", "Lost parcels are never refunded.", "We send the goods again or refund the order, as the customer prefers."]
    - ["A paid order should leave the warehouse within two days.", "A paid order should leave the warehouse within a week.", "A paid order leaves the warehouse within 48 hours."]
    - ["When dispatch is late, support refunds the delivery charge, to the original payment method.", "When dispatch is late, support does not refund the delivery charge.", "If it does not, support tells the customer and refunds the delivery charge."]
    - ["After ten days without a scan, a parcel counts as lost.", "A parcel counts as lost as soon as it misses one scan.", "A parcel with no carrier scan for 10 days counts as lost."]
