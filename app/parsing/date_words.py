"""Names of months and time zones, in lower case and without accents."""

# By their first three letters, or four where three are not enough: English, French, German, Dutch,
# Spanish, Portuguese, Italian, the Nordic languages, Polish, Turkish, Russian and Ukrainian.
_MONTH_STEMS = (
    "jan ene gen sty oca янв січ",
    "feb fev lut sub фев лют",
    "mar mrz mrt maa мар бер",
    "apr avr abr kwi nis апр кві",
    "may mai mei mag maj маи мая тра",
    "jun juin giu cze haz июн чер",
    "jul juil lug lip tem июл лип",
    "aug aou ago sie agu авг сер",
    "sep set wrz eyl сен вер",
    "oct okt out ott paz eki окт жов",
    "nov lis kas ноя лис",
    "dec dez dic des gru ara дек гру",
)
MONTHS = {stem: month for month, stems in enumerate(_MONTH_STEMS, 1) for stem in stems.split()}

# An abbreviation that several zones share means RFC 822's (CST), else the most used (IST, BST).
_ZONES_BY_OFFSET = {
    -10: "hst",
    -9: "akst hdt",
    -8: "pst pt akdt",
    -7: "mst mt pdt",
    -6: "cst ct mdt",
    -5: "est et cdt cot pet",
    -4: "ast edt clt vet",
    -3.5: "nst",
    -3: "adt art brt clst uyt",
    -2.5: "ndt",
    -2: "brst",
    0: "gmt ut utc z wet",
    1: "bst cet met mez wat west",
    2: "cat cedt cest eet mest mesz sast",
    3: "eat eest idt msk trt",
    3.5: "irst",
    4: "gst msd",
    5: "pkt",
    5.5: "ist",
    5.75: "npt",
    7: "ict wib",
    8: "awst hkt myt pht sgt wita",
    9: "jst kst wit",
    9.5: "acst",
    10: "aest chst",
    10.5: "acdt",
    11: "aedt",
    12: "nzst",
    13: "nzdt",
}
ZONES = {name: hours for hours, names in _ZONES_BY_OFFSET.items() for name in names.split()}
