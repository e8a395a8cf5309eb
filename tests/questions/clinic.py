"""A made-up group of clinics, as a workspace and as SQL tables. It is drawn from a fixed seed."""

import csv
import io
import random
from datetime import date, datetime, timedelta

CONFIG = """
name: clinic
embedding: none
access: {default: {any: ["roles:staff"]}}
caller: {Patient: patient_id}
sources:
  departments: {path: departments.csv}
  doctors: {path: doctors.csv}
  patients: {path: patients.csv}
  appointments: {path: appointments.csv}
  drugs: {path: drugs.csv}
  prescriptions: {path: prescriptions.csv}
  invoices: {path: invoices.csv}
entities:
  Department: {source: departments, key: dept_id, label: "{name}"}
  Doctor:
    source: doctors
    key: doctor_id
    label: "{first_name} {last_name}"
    restricted: {salary: {any: ["roles:payroll"]}}
  Patient:
    source: patients
    key: patient_id
    label: "{full_name}"
    access: {any: ["roles:staff", "patient_id:{patient_id}"]}
  Appointment:
    source: appointments
    key: appt_id
    access: {any: ["roles:staff", "patient_id:{patient_id}"]}
  Drug: {source: drugs, key: drug_id, label: "{name}"}
  Prescription: {source: prescriptions, key: rx_id}
  Invoice: {source: invoices, key: invoice_no, time: issued_on}
relations:
  - {type: WORKS_IN, source: doctors, from: {Doctor: doctor_id}, to: {Department: dept_id}}
  - {type: REPORTS_TO, source: doctors, from: {Doctor: doctor_id}, to: {Doctor: supervisor_id}}
  - {type: BOOKED_BY, source: appointments, from: {Appointment: appt_id}, to: {Patient: patient_id}}
  - {type: SEEN_BY, source: appointments, from: {Appointment: appt_id}, to: {Doctor: doctor_id}}
  - {type: WRITTEN_AT, source: prescriptions, from: {Prescription: rx_id}, to: {Appointment: appt_id}}
  - {type: OF_DRUG, source: prescriptions, from: {Prescription: rx_id}, to: {Drug: drug_id}}
  - {type: BILLS, source: invoices, from: {Invoice: invoice_no}, to: {Appointment: appt_id}}
documents:
  policies: {path: policies, access: everyone}
"""
POLICIES = {
    "policies/cancellation.md": "# Cancellation policy\n\nA patient may cancel an appointment free of charge up to"
    " 24 hours before it starts. A later cancellation costs half of the fee.",
    "policies/parking.md": "# Parking\n\nVisitors park in the north car park. The first two hours are free.",
}
_FIRST = ["Amara", "Bruno", "Chloe", "Dmitri", "Elena", "Farid", "Greta", "Hugo", "Imani", "Jonas", "Keiko", "Liam"]
_LAST = ["Okafor", "Lindqvist", "Marchetti", "Novak", "Haddad", "Tanaka"]
_LAST += ["Oyelaran", "Fischer", "Quispe", "Brennan", "Sokolov", "Adeyemi"]
_GIVEN = ["Nora", "Oscar", "Priya", "Quentin", "Rosa", "Stefan", "Tomas", "Ursula", "Viktor", "Wendy"]
_FAMILY = ["Ashby", "Bellamy", "Castellano", "Dunmore", "Eriksen", "Fairweather"]
_DRUGS = {"Amoxicillin": "antibiotic", "Doxycycline": "antibiotic", "Ibuprofen": "painkiller", "Naproxen": "painkiller"}
_DRUGS |= {"Atorvastatin": "statin", "Cetirizine": "antihistamine", "Loratadine": "antihistamine"}


def tables():
    pick = random.Random(7)

    def day(year, days):
        return date(year, 1, 1) + timedelta(pick.randrange(days))

    names = ["Cardiology", "Dermatology", "Neurology", "Pediatrics"]
    departments = [
        {"dept_id": f"DP{n}", "name": name, "floor": n % 3 + 1, "annual_budget": pick.randrange(200, 900) * 1000}
        for n, name in enumerate(names)
    ]
    doctors = [
        {
            "doctor_id": f"DR{n:02}",
            "first_name": first,
            "last_name": last,
            "grade": "consultant" if n < 4 else pick.choice(["registrar", "junior doctor"]),
            "hired_on": day(2010, 5000),
            "salary": pick.randrange(50, 160) * 1000,
            "dept_id": f"DP{n % 4}",
            "supervisor_id": f"DR{n % 4 if n > 3 else 0:02}" if n else None,
        }
        for n, (first, last) in enumerate(zip(_FIRST, _LAST, strict=True))
    ]
    people = [f"{given} {family}" for given in _GIVEN for family in _FAMILY] + ["王秀英", "李建国", "张伟明"]
    patients = [
        {
            "patient_id": f"PT{n:03}",
            "full_name": name,
            "date_of_birth": day(1940, 28000),
            "gender": pick.choice("FM"),
            "city": pick.choice(["Leeds", "Leeds", "York", "Hull", "Sheffield", "杭州"]),
            "is_insured": pick.choice(["true", "true", "false"]),
            "email": None if n % 9 == 4 else f"patient{n}@example.org",
        }
        for n, name in enumerate(people)
    ]
    appointments = [
        {
            "appt_id": f"AP{n:04}",
            "patient_id": pick.choice(patients[3:])["patient_id"],
            "doctor_id": pick.choice(doctors)["doctor_id"],
            "scheduled_at": datetime.fromisoformat(f"{day(2023, 900)} {pick.randrange(8, 18):02}:{n % 60:02}"),
            "status": pick.choice(["completed"] * 6 + ["cancelled", "no_show"]),
            "visit_type": pick.choice(["checkup", "follow_up", "emergency"]),
            "duration_minutes": pick.randrange(10, 95),
            "rating": pick.choice([None, 1, 2, 3, 4, 4, 5, 5]),
        }
        for n in range(400)
    ]
    drugs = [
        {"drug_id": f"DG{n}", "name": name, "drug_class": kind, "unit_price": pick.randrange(100, 3000) / 100}
        for n, (name, kind) in enumerate(_DRUGS.items())
    ]
    held = [one for one in appointments if one["status"] == "completed"]
    prescriptions = [
        {
            "rx_id": f"RX{n:04}",
            "appt_id": pick.choice(held)["appt_id"],
            "drug_id": pick.choice(drugs[:-1])["drug_id"],
            "quantity": pick.randrange(1, 30),
        }
        for n in range(260)
    ]
    invoices = [
        {
            "invoice_no": f"INV-{7000 + n}",
            "appt_id": one["appt_id"],
            "issued_on": one["scheduled_at"].date(),
            "amount": pick.randrange(4000, 90000) / 100,
            "status": pick.choice(["paid"] * 4 + ["overdue", "disputed"]),
            "payment_method": pick.choice(["credit_card", "cash", "insurance"]),
        }
        for n, one in enumerate(held)
    ]
    rows = departments, doctors, patients, appointments, drugs, prescriptions, invoices
    return dict(
        zip(
            ["departments", "doctors", "patients", "appointments", "drugs", "prescriptions", "invoices"],
            rows,
            strict=True,
        )
    )


def files():
    written = dict(POLICIES)
    for name, rows in tables().items():
        writer = csv.DictWriter(text := io.StringIO(), rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        written[f"{name}.csv"] = text.getvalue()
    return written
