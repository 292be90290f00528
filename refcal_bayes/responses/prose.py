"""Where a reply gives its answer, whatever kind of answer that is."""

from collections.abc import Iterator

import regex

from refcal_bayes.responses.tokens import IN_BRACES

_FLAGS = regex.IGNORECASE | regex.VERBOSE
_END_OF_REASONING = regex.compile(
    r"(?r)</(?:think|thinking|reasoning)>|\[/THINK\]|<\|channel\|>final(?:<\|message\|>)?"
)
_START_OF_REASONING = regex.compile(r"<(?:think|thinking|reasoning)>|\[THINK\]")
_MARKER = regex.compile(
    rf"\\(?:boxed|fbox) \s? \{{ (?<closed>{IN_BRACES}) \}}"
    r"""
    | \\boxed [ ] (?<closed> [^\s${}]{1,40} )
    | <answer> (?<closed> [^<]{0,600} ) </answer>
    | "(?:final_)?answer" \s? : \s? (?: "(?<closed> [^"]{0,600} )" | (?<closed> [^\s,}]{1,40} ) )
    | (?<=^|[\n.][ ]?) \#\#\#\# [ ]? (?= [-$]?[0-9][^\s]* [ ]* (?:\n|$) | [^\n]{1,40} \s{0,9} $ )
    | (?<!(?:wrong|incorrect|tempting|common|possible|naive|your|each|every|an|to|please)[ ])
      \b (?: answer | (?:correct|right|best|final|closest|my) [ ] (?:option|choice|one|result|response)
           | respuesta (?:[ ]correcta)? | réponse (?:[ ]correcte)? | antwort | ответ ) \b
      (?: (?:[ ](?:to|for|among|from|that|which|here|in|choice|option)\b [^.:\n]{0,80}? )?
          ,? [ ] (?:is|(?:would|should|must|will)[ ]be|remains|es|est|ist|lautet) \b [ *_]{0,3} :?
        | [ *_]{0,3} [:=] | [ *_]{0,3} (?=\n) (?<=\n[\#* ]{0,6}(?:final[ ])?answer[ *_]{0,3}) )
    | (?:答案|正确选项|答え|正解|정답) (?:应该|应)? [ *]{0,3} (?:是|为|為|は|은|[:：]) [:：]? | 故选
    """,
    _FLAGS,
)
_BETWEEN_BOXES = regex.compile(
    r"(?<=\\boxed\{[^{}]{1,40})\}(?:\$|\\\))?(?:,|,? and|,? or) (?:\$|\\\()?\\boxed\{"
)  # one answer
_NEXT_QUESTION = regex.compile(r"\n\s{0,9}(?:Question|Q|Problem|Exercise)(?: \d{1,3})?:")
_SENTENCE_END = regex.compile(
    r"""(?<=[.!?][*")]{0,3})
        (?<! ^\W{0,4}\w\. | \b (?:Mr|Mrs|Ms|Dr|Prof|St|Mt|Jr|vs|e\.g|i\.e) \. )   # a label, or an abbreviation
        (?! (?<=(?:\b(?!Option|Choice|Answer)\p{Lu}\w{1,20}[ ]|\p{Lu}\.[ ]?) \p{Lu}\.) [ ]\p{Lu}   # an initial
          | (?<=\b\p{Lu}\.) [ ]\p{Lu}\. ) \s+
      | (?<=[。！？]) | \n""",
    regex.MULTILINE | regex.VERBOSE,
)
_EXPLAINING = regex.compile(
    r"\W*(?:here(?:'s| is) (?:how|why|the|a)|explanation|breakdown|note\b|steps?\W*$|why\W*$)", regex.I
)
_DECLINING = regex.compile(
    r"\bI(?:'m| am) (?:not sure|unable|not able)"
    r"|\bI (?:can(?:not|'t)|do(?:n't| not)) (?:answer|know|have|help|say|determine)",
    regex.I,
)
_SUPPOSING = regex.compile(
    r"(?:^|[.!?\n])\W{0,4}(?:but )?(?:if|had|otherwise|suppose|one might|you might)\b[^.!?\n]*$", regex.I
)
_CORRECTION = regex.compile(
    r"(?r)(?<=^|[.!?\n]\W{0,3})(?:but |hmm, )?(?:wait|actually|correction|on second thought|oops|sorry|no,)", regex.I
)
_CONCLUDING = regex.compile(
    r"\b(?:so|therefore|thus|hence|in (?:conclusion|summary|total)|overall)\b(?! that)|所以|因此", regex.I
)
_PLEASANTRY = regex.compile(
    r"\W*(?:(?:sure|certainly|of course|okay|ok|well|hmm+|absolutely|thanks|thank you)\W*$|(?:good|great) question"
    r"|let me know|(?:i )?hope (?:this|that)|feel free|(?:would|do) you|happy to|let'?s |let me )",
    regex.I,
)
_DENIAL_BEFORE = regex.compile(
    r"(?:\b(?:not|never|neither|nor|unlike|except|than|instead of|rules? out|eliminates?|excludes?)|n't|不是)"
    r"(?: be| choose| pick)?(?: the| an?| option| choice)?\W{0,4}$",
    regex.I,
)
_DENIAL_AFTER = regex.compile(
    r"[^\w.\n]{0,4}(?:\([^()\n]{0,60}\) )?(?:(?:is|are|would be|seems)(?:n't| not| \w+ but| also| clearly)*? ?"
    r"(?:wrong|incorrect|(?<=n't |not )(?:correct|right|it|the (?:answer|correct|right|best))|(?<=n't|not)\W*$)"
    r"|can(?:not|'t) be|can be (?:ruled|eliminated|excluded))",
    regex.I,
)
_TURNED_DOWN = regex.compile(r"\W*not\b(?! (?:enough|possible|given|mentioned|listed|among|in the|one of))")
_MOST_MARKERS = 20
_LONGEST_SPAN = 600
_ENDS = 20_000  # characters at each end of a longer reply, which bounds the work


def without_reasoning(reply: str) -> str:
    """Nothing is left of a reply that was cut off while it reasoned."""
    if end := _END_OF_REASONING.search(reply):
        reply = reply[end.end() :]
    return str(_START_OF_REASONING.split(reply, 1)[0])


def past_reasoning(reply: str) -> str:
    """The part of a reply in which its answer can be."""
    reply = without_reasoning(reply)
    if len(reply) > 2 * _ENDS:
        reply = f"{reply[:_ENDS]}\n{reply[-_ENDS:]}"
    # A base model may go on to invent and answer the next question.
    first = regex.match(r"\s*[^\n:]{1,20}(?=\n\s*(?:Q|Question):)", reply) or _MARKER.search(reply)
    if first and (following := _NEXT_QUESTION.search(reply, first.end())):
        reply = reply[: following.start()]
    return reply.strip()


def marked_answers(reply: str) -> Iterator[tuple[str, str]]:
    """What stands in a box or after a phrase such as "final answer", each with all that follows it.

    The last comes first, but one that is only supposed comes after all others.
    """

    def is_supposed(marker: regex.Match[str]) -> bool:
        return marker["closed"] is None and bool(_SUPPOSING.search(reply[: marker.start()][-200:]))

    reply = _BETWEEN_BOXES.sub(", ", reply)
    last_first = list(_MARKER.finditer(reply))[-_MOST_MARKERS:][::-1]
    for marker in sorted(last_first, key=is_supposed):
        rest = reply[marker.end() :]
        enclosed = marker["closed"]
        span = (_first_statement(rest[:_LONGEST_SPAN]) if enclosed is None else enclosed).strip()
        if span and not _TURNED_DOWN.match(span):
            yield span, rest


def _first_statement(text: str) -> str:
    joined = text.replace("\\[\n", "\\[").replace("$$\n", "$$")  # a displayed formula stays with its opening
    return next((sentence for sentence in sentences(joined) if regex.search(r"[\w<>+-]", sentence)), "")


def correction_in(text: str) -> str:
    """What follows the last change of mind, if there is one."""
    return text[found.end() :] if (found := _CORRECTION.search(text)) else ""


def sentences(text: str) -> list[str]:
    return [sentence.strip()[-2 * _LONGEST_SPAN :] for sentence in _SENTENCE_END.split(text) if sentence.strip()]


def statements(text: str) -> list[str]:
    """The sentences but for greetings, offers, refusals and questions."""
    said = (sentence for sentence in sentences(text) if not (_PLEASANTRY.match(sentence) or sentence.endswith("?")))
    return [sentence for sentence in said if not _DECLINING.search(sentence) or regex.search(r"\bbut\b", sentence)]


def before_explanation(said: list[str]) -> list[str]:
    """The one or two statements that open a reply, if it then turns to its reasons or to a note."""
    return next((said[:at] for at in (1, 2) if said[at:] and _EXPLAINING.match(said[at])), [])


def concludes(sentence: str) -> bool:
    return bool(_CONCLUDING.search(sentence))


def is_denied(text: str, start: int, end: int) -> bool:
    """This part of the text is named only to be turned down."""
    return bool(_DENIAL_BEFORE.search(text[max(start - 40, 0) : start]) or _DENIAL_AFTER.match(text[end : end + 120]))


def is_cut_off(reply: str) -> bool:
    """A long reply that ends in the middle of a sentence."""
    return len(reply) > _LONGEST_SPAN / 2 and len(reply.rsplit("\n", 1)[-1]) > 40 and reply[-1] not in ".!?。)]*$\"'"
