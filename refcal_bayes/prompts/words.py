"""The English word lists: what an edit must keep, and what `drop_stopwords` removes."""

from refcal_bayes.number_words import SCALES, TENS, UNITS


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


NEGATIONS = _words(
    """
    no not never none nor neither nothing nobody nowhere non cannot without except unless hardly scarcely barely false
    incorrect untrue cant dont doesnt didnt isnt arent wasnt werent wont
    """
)
_MATHEMATICS = _words("sin cos tan cot sec csc log ln exp sqrt mod lim max min gcd lcm abs pi dx dy dt plus minus")
_FRACTIONS = _words("third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth twentieth hundredth quarter")
NUMBERS = _words(
    """
    half halves dozen dozens once twice thrice double triple doubled tripled doubles triples pair percent squared cubed
    """
).union(UNITS, TENS, SCALES, _FRACTIONS, (word + "s" for word in (*_FRACTIONS, *SCALES)))
_UNITS = _words("mm cm km mg kg ml mol oz lb lbs ft mph hr hrs ms")
KEPT = NEGATIONS | _MATHEMATICS | NUMBERS | _UNITS

# "One" is more often a pronoun.
QUANTITIES = (NUMBERS - {"one", "once"}) | _words(
    "many much sum product ratio difference average mean square root times total fraction probability derivative"
)
RELATIONS = _words("is are in of to by from as and or if else at on for with than times over equals divided minus plus")

SHORT_WORDS = _words("am an as at be by do go he if in is it me my of on or so to up us we")  # others may be variables
QUANTIFIERS = _words(
    "all any each every some most many much few several both either only exactly least always sometimes"
)
FUNCTION_WORDS = _words(
    """
    a an the this that these those and but so as of at by for with about to from in on into am is are was were be been
    being have has had having do does did doing will would shall should can could may might i me my myself we us our
    ours you your yours he him his she her hers it its itself they them their theirs there here then also just very
    too such
    """
)
# What `drop_stopwords` removes. Conjunctions, directions, modals and "he" or "she" can decide the answer, and stay.
WITHOUT_BEARING = _words("the is are does did there very also")
STOPWORDS = WITHOUT_BEARING | _words(
    """
    a an this that these those of in on at for with be been being has have had do will would it its they
    their you your we our my here just such
    """
)

# With a capital these may be elements, months or people, even at the start of a sentence.
SYMBOLS_AND_NAMES = _words("He In As At Be Am I Will May Can Do So Us Mark Bill Max")
NAMES_AND_WORDS = SYMBOLS_AND_NAMES | _words(
    "March August Turkey China Polish Mercury Calorie Calories Earth True False None"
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

# Any other word with a capital may be a name.
OPENERS = FUNCTION_WORDS.union(QUANTIFIERS, OPPOSITES, OPPOSITES.values(), JARGON) | _words(
    """
    what which who whom whose when where why how if while during after before because although since according based
    suppose assume consider let solve simplify calculate compute evaluate determine explain describe identify name
    choose select pick sort count convert complete compare using scientists
    """
)

# A slip that spells one of these would be read as meant.
OTHER_WORDS = KEPT.union(QUANTIFIERS, OPPOSITES, OPPOSITES.values()) | _words(
    """
    from form on or if in is it to so up fro of off there three casual causal trail trial angel angle untied united
    unclear nuclear diary dairy sliver silver slat salt scared sacred martial marital complied compiled quite quiet
    sing sign loin lion tried tired clam calm blot bolt liar lair bran barn brunt burnt fats fast salve slave cast
    cats acts rats arts art rat sue use fist fits lots lost pots post nets nest host hots dose does goes gap gas ion
    inn meter metre
    """
)


def is_negation(word: str) -> bool:
    return word.casefold() in NEGATIONS or word.casefold().endswith(("n't", "n’t"))
