-- Question: what does a list of caveats say?
-- Grain: one list, with a text for each caveat that applies.
create or replace macro internal.caveat_texts(caveats) as
list_transform(
    list_filter(caveats, lambda raised: raised is not null),
    lambda raised: internal.caveat_text(raised['code'], raised['facts'])
);
