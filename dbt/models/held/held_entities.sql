with earlier as (
    {{ rows_before_hold('entity', ref('stg_entities')) }}
),

-- A change of access never waits, so these rows take the columns that their rules read from the new extract.
reassigned as (
    select id, earlier.record as earlier_record, arrived.record as arrived_record, access_pointers
    from earlier
    inner join {{ ref('stg_entities') }} as arrived using (id)
    inner join {{ source('inputs', 'types') }} as types on types.type = earlier.type
    where list_bool_or(list_transform(
        access_pointers, lambda pointer: (earlier.record ->> pointer) is distinct from (arrived.record ->> pointer)
    ))
),

earlier_members as (
    {{ record_members('(select id, earlier_record as record from reassigned)') }}
),

access_members as (
    select members.*
    from ({{ record_members('(select id, arrived_record as record from reassigned)') }}) as members
    inner join reassigned using (id)
    where list_contains(access_pointers, {{ pointer('name') }})
),

patched as (
    select
        id,
        '{' || string_agg(
            coalesce(access_members.member, earlier_members.member), ','
            order by earlier_members.member_number, access_members.member_number
        ) || '}' as record
    from earlier_members
    full join access_members using (id, name)
    group by id
)

select earlier.* replace (coalesce(patched.record, earlier.record) as record)
from earlier
left join patched using (id)
