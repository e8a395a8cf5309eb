# Model-written and model-labelled. Each question has SQL for the values that its computed answer must hold.
how many patients in leeds: select count(*) from patients where city = 'Leeds'
how many cancelled appointments in 2024: select count(*) from appointments where status = 'cancelled' and year(scheduled_at) = 2024
how many patients dont have an email: select count(*) from patients where email is null
how many appointments longer than 1 hour: select count(*) from appointments where duration_minutes > 60
how many invoices between 100 and 200: select count(*) from invoices where amount between 100 and 200
how many appointments since march 2025: select count(*) from appointments where scheduled_at >= '2025-03-01'
how many appointmnets last month: select count(*) from appointments where strftime(scheduled_at, '%Y-%m') = '2025-05'
how many insured patients in York: select count(*) from patients where is_insured and city = 'York'
how many different cities do patients live in: select count(distinct city) from patients
how many doctors earn over 100k: select count(*) from doctors where salary > 100000
how many patients has Hugo Fischer seen: select count(distinct patient_id) from appointments where doctor_id = 'DR07'
total invoiced amount last year: select sum(amount) from invoices where year(issued_on) = 2024
how much did Oscar Ashby pay: select sum(amount) from invoices join appointments using (appt_id) where patient_id = 'PT006'
average rating for dr tanaka: select avg(rating) from appointments where doctor_id = 'DR05'
avg appointment duration per department: >
  select name, avg(duration_minutes) from appointments join doctors using (doctor_id) join departments using (dept_id) group by all
number of appointments by month in 2024: >
  select strftime(scheduled_at, '%Y-%m'), count(*) from appointments where year(scheduled_at) = 2024 group by all
which doctor has the most appointments: >
  select last_name, count(*) from appointments join doctors using (doctor_id) group by all order by 2 desc limit 1
which department brings in the most revenue: >
  select name, sum(amount) from invoices join appointments using (appt_id) join doctors using (doctor_id)
  join departments using (dept_id) group by all order by 2 desc limit 1
top 3 patients by spend: >
  select full_name, sum(amount) from invoices join appointments using (appt_id) join patients using (patient_id)
  group by all order by 2 desc limit 3
oldest patient: select full_name from patients order by date_of_birth limit 1
cheapest antibiotic: select name from drugs where drug_class = 'antibiotic' order by unit_price limit 1
second biggest invoice: select amount from invoices order by amount desc limit 1 offset 1
when was Priya Dunmore's last appointment: select 'Appointment:' || arg_max(appt_id, scheduled_at) from appointments where patient_id = 'PT015'
who reports to Amara Okafor: select last_name from doctors where supervisor_id = 'DR00'
who is Greta Oyelaran's boss: select last_name from doctors where doctor_id = (select supervisor_id from doctors where first_name = 'Greta')
patients who never had an appointment: select full_name from patients anti join appointments using (patient_id)
which drugs were never prescribed: select name from drugs anti join prescriptions using (drug_id)
patients with more than 10 appointments: select full_name from appointments join patients using (patient_id) group by all having count(*) > 10
unpaid invoices over 800: select amount from invoices where status != 'paid' and amount > 800
what drugs was Oscar Ashby prescribed: >
  select distinct name from drugs join prescriptions using (drug_id) join appointments using (appt_id) where patient_id = 'PT006'
which patients were seen by a consultant in march 2024: >
  select distinct full_name from patients join appointments using (patient_id) join doctors using (doctor_id)
  where grade = 'consultant' and strftime(scheduled_at, '%Y-%m') = '2024-03'
patients w no email: select full_name from patients where email is null
are there any unpaid invoices over 850: select amount from invoices where status != 'paid' and amount > 850
how much does Oscar Ashby still owe: >
  select sum(amount) from invoices i join appointments using (appt_id) where patient_id = 'PT006' and i.status != 'paid'
who has the most patients: >
  select last_name from appointments join doctors using (doctor_id) group by all order by count(distinct patient_id) desc limit 1
how many patients does Hugo Fischer manage: select count(distinct patient_id) from appointments where doctor_id = 'DR07'
金额超过850欧元的发票有几张: select count(*) from invoices where amount > 850
王秀英一共有多少份发票: select count(*) from invoices join appointments using (appt_id) where patient_id = 'PT060'
2024年有多少个预约: select count(*) from appointments where year(scheduled_at) = 2024
每个科室有多少医生: select name, count(*) from doctors join departments using (dept_id) group by all
工资最高的医生是谁: select last_name from doctors order by salary desc limit 1
杭州有多少患者: select count(*) from patients where city = '杭州'
金额850块以上的发票有几张: select count(*) from invoices where amount >= 850
王秀英最近一次就诊是什么时候: select 'Appointment:' || arg_max(appt_id, scheduled_at) from appointments where patient_id = 'PT060'
哪个医生的评分最高: select last_name from appointments join doctors using (doctor_id) group by all order by avg(rating) desc limit 1
