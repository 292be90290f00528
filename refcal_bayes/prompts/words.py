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
