"""The English word lists: what an edit must keep, and what `drop_stopwords` removes."""

NEGATIONS = frozenset(
    """
    no not never none nor neither nothing nobody nowhere non cannot without except unless hardly scarcely barely
    false incorrect untrue cant dont doesnt didnt isnt arent wasnt werent wont
    """.split()  # noqa: SIM905
)

MATHEMATICS = frozenset(
    "sin cos tan cot sec csc log ln exp sqrt mod lim max min gcd lcm abs pi dx dy dt plus minus".split()  # noqa: SIM905
)

# Quantifiers, comparisons, directions and question words are left out, since dropping them changes the question.
STOPWORDS = frozenset(
    """
    a an the this that these those and but so as of at by for with about to from in on into
    am is are was were be been being have has had having do does did doing will would shall should can could may might
    i me my myself we us our ours you your yours he him his she her hers it its itself they them their theirs
    there here then also just very too such
    """.split()  # noqa: SIM905
)

QUANTIFIERS = frozenset(
    "all any each every some most many much few several both either only exactly least always sometimes".split()  # noqa: SIM905
)

# Each word flips to the other. Those with a common second meaning, such as "right" or "even", are few on purpose.
OPPOSITES = dict(
    pair.split("/")
    for pair in """
    maximum/minimum maximal/minimal maximize/minimize largest/smallest larger/smaller large/small longest/shortest
    longer/shorter highest/lowest higher/lower greater/less most/least more/fewer first/last ascending/descending
    increasing/decreasing increase/decrease increases/decreases positive/negative odd/even before/after above/below
    uppercase/lowercase inclusive/exclusive include/exclude including/excluding included/excluded add/subtract
    sum/product prefix/suffix prefixes/suffixes vowel/consonant vowels/consonants beginning/end opening/closing
    left/right top/bottom closest/farthest same/different equal/unequal valid/invalid sorted/unsorted prime/composite
    keep/remove best/worst fastest/slowest earliest/latest hotter/colder heavier/lighter likely/unlikely
    """.split()  # noqa: SIM905
)

JARGON = dict(
    line.strip().split(": ")
    for entry in """
    list: ordered collection; lists: ordered collections; array: indexed container; string: character sequence
    strings: character sequences; number: numeric quantity; numbers: numeric quantities; integer: integral scalar
    integers: integral scalars; element: constituent; elements: constituents; word: lexical token
    words: lexical tokens; letter: alphabetic glyph; letters: alphabetic glyphs; character: code point
    characters: code points; function: callable routine; return: emit; returns: emits; check: ascertain
    checks: ascertains; find: identify; finds: identifies; given: provided; input: ingress; output: egress
    sum: additive aggregate; product: multiplicative aggregate; length: cardinality; empty: vacuous; write: author
    implement: operationalize; create: instantiate; takes: ingests; take: ingest; contains: encapsulates
    containing: encapsulating; remove: expunge; value: datum; values: data; order: sequencing; index: positional offset
    dictionary: associative mapping; largest: maximal; smallest: minimal; use: utilize; uses: utilizes; used: utilized
    make: fabricate; made: fabricated; help: facilitate; show: exhibit; shows: exhibits; best: optimally
    need: necessitate; needs: necessitates; start: commence; change: modification; changes: modifications
    part: component; parts: components; way: modality; people: individuals; student: learner; students: learners
    """.strip().splitlines()
    for line in entry.split("; ")
)
