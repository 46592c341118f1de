"""Names of months, in lower case and without accents, and of time zones."""

# By their first three letters, or four where three are not enough: English, French, German, Dutch,
# Spanish, Portuguese, Italian, the Nordic languages, Finnish, Polish, Turkish, Russian and Ukrainian.
_MONTH_STEMS = (
    "jan tamm ene gen sty oca янв січ",
    "feb helm fev lut sub фев лют",
    "mar mrz mrt maa мар бер",
    "apr huht avr abr kwi nis апр кві",
    "may touk mai mei mag maj маи мая тра",
    "jun kesa juin giu cze haz июн чер",
    "jul hein juil lug lip tem июл лип",
    "aug elok aou ago sie agu авг сер",
    "sep syys set wrz eyl сен вер",
    "oct loka okt out ott paz eki окт жов",
    "nov marr lis kas ноя лис",
    "dec joul dez dic des gru ara дек гру",
)
MONTHS = {stem: month for month, stems in enumerate(_MONTH_STEMS, 1) for stem in stems.split()}

# An abbreviation that several zones share means RFC 822's (CST), else the most used (IST, BST).
_ZONES = """
    -1000 HST, -0900 AKST HDT, -0800 PST PT AKDT, -0700 MST MT PDT, -0600 CST CT MDT,
    -0500 EST ET CDT COT PET, -0400 AST EDT CLT VET, -0330 NST, -0300 ADT ART BRT CLST UYT, -0230 NDT,
    -0200 BRST, +0000 GMT UT UTC Z WET, +0100 BST CET MET MEZ WAT WEST,
    +0200 CAT CEDT CEST EET MEST MESZ SAST, +0300 EAT EEST IDT MSK TRT, +0330 IRST, +0400 GST MSD,
    +0500 PKT, +0530 IST, +0545 NPT, +0700 ICT WIB, +0800 AWST HKT MYT PHT SGT WITA, +0900 JST KST WIT,
    +0930 ACST, +1000 AEST CHST, +1030 ACDT, +1100 AEDT, +1200 NZST, +1300 NZDT
"""
OFFSETS = {name: offset for offset, *names in map(str.split, _ZONES.split(",")) for name in names}
