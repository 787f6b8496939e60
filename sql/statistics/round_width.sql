-- Question: what is the smallest 1, 2 or 5 times a power of ten that covers a span in at most 200 bins?
-- Grain: one number, no smaller than finest.
create or replace macro internal.round_width(span, finest) as
list_min(list_filter(
    list_transform(
        [1, 2, 5, 10, 20], lambda digit: round(digit * pow(10, floor(log10(greatest(span / 200, finest)))), 9)
    ),
    lambda candidate: candidate * 200 >= span
));
