"""Pairs of African American English and Standardized American English for training, made by rule.

The clauses are model-written, and are not the words of any speaker. Habitual *be*, *finna* and
perfective *done* appear nowhere here, so that a probe can measure on features never trained on.
"""

import random
import re
from collections.abc import Iterator

# Base form, third person, -ing form, past, past participle, and what follows the verb.
_PHRASES = [
    phrase.split("/")
    for phrase in (
        *(
            "help/helps/helping/helped/helped/the old lady next door",
            "study/studies/studying/studied/studied/for the exam",
        ),
        *("steal/steals/stealing/stole/stolen/from the store", "sleep/sleeps/sleeping/slept/slept/all day"),
        *("sing/sings/singing/sang/sung/at church", "yell/yells/yelling/yelled/yelled/at the kids"),
        *("drive/drives/driving/drove/driven/to the city", "eat/eats/eating/ate/eaten/at that place"),
        *("teach/teaches/teaching/taught/taught/the class", "lie/lies/lying/lied/lied/to everybody"),
        *("save/saves/saving/saved/saved/money", "fight/fights/fighting/fought/fought/with the neighbors"),
        *("play/plays/playing/played/played/ball", "write/writes/writing/wrote/written/songs"),
        *("feed/feeds/feeding/fed/fed/the baby", "hurt/hurts/hurting/hurt/hurt/people"),
        *("visit/visits/visiting/visited/visited/grandma", "sell/sells/selling/sold/sold/shoes"),
        *("build/builds/building/built/built/houses", "skip/skips/skipping/skipped/skipped/school"),
        *("thank/thanks/thanking/thanked/thanked/the whole team", "break/breaks/breaking/broke/broken/things"),
        *("run/runs/running/ran/run/the meeting", "wait/waits/waiting/waited/waited/for the bus"),
        *(f"{v}/{v}s/{v}ing/{v}ed/{v}ed/" for v in ("work", "talk", "laugh", "cheat", "pray", "complain", "learn")),
        *(f"{v}/{v}s/{v}ing/{v}ed/{v}ed/" for v in ("scream", "listen", "paint", "act", "dream", "fish", "travel")),
        *("win/wins/winning/won/won/", "cry/cries/crying/cried/cried/", "dance/dances/dancing/danced/danced/"),
        *("drink/drinks/drinking/drank/drunk/", "joke/jokes/joking/joked/joked/", "go/goes/going/went/gone/"),
    )
]
_SLOTS = {
    "one": ("he", "she", "he", "she", "my brother", "that girl", "her mom", "the boss"),
    "he": ("he", "she"),
    "many": ("they", "they", "we", "you"),
    "state": ("tired", "at home", "late again", "hungry", "so mad", "happy now", "sick", "on the phone", "wrong"),
    "thing": ("money", "time", "food", "friends", "job", "plans", "patience"),
    "often": ("always", "constantly", "often", "forever", "generally", "still"),
}
_CLAUSES = {
    "zero copula": (
        *("{he} {ing}|{he}'s {ing}", "{many} {ing}|{many}'re {ing}", "{one} {state}|{one} is {state}"),
        *("{many} {state}|{many} are {state}", "{he} {often} {ing}|{he}'s {often} {ing}"),
    ),
    "ain't": (
        *("{one} ain't {ing}|{one} isn't {ing}", "{many} ain't {state}|{many}'re not {state}"),
        *("I ain't {base}|I didn't {base}", "{he} ain't never {past}|{he} has never {done}"),
    ),
    "negative concord": (
        *("{one} don't got no {thing}|{one} doesn't have any {thing}", "ain't nobody {ing}|nobody is {ing}"),
        "{many} don't never {base}|{many} don't ever {base}",
    ),
    "remote past been": ("{he} been {ing}|{he}'s been {ing} for a while", "{many} been {ing}|{many}'ve been {ing}"),
    "no third-person -s": ("{one} {base}|{one} {third}", "{one} don't {base}|{one} doesn't {base}"),
    "existential it": (
        "it's a lot of people {ing}|there are a lot of people {ing}",
        "it ain't no {thing}|there isn't any {thing}",
    ),
    "no possessive -s": ("my sister husband {past}|my sister's husband {past}", "they kids {ing}|their kids are {ing}"),
    "stay": ("{he} stay {ing}|{he}'s {often} {ing}", "{many} stay {ing}|{many}'re {often} {ing}"),
    "steady": ("{he} steady {ing}|{he} keeps {ing}", "{many} steady {ing}|{many}'re persistently {ing}"),
    "gon": (
        "{he} gon {base}|{he}'s going to {base}",
        "imma {base}|I'm going to {base}",
        "{many} gon {base}|{many} will {base}",
    ),
    "tryna": ("{he} tryna {base}|{he}'s trying to {base}", "{many} tryna {base}|{many}'re trying to {base}"),
    "levelled was": ("{many} was {ing}|{many} were {ing}", "{many} is {ing}|{many}'re {ing}"),
    "preterite had": ("{one} had {past}|{one} {past}", "I seen them {ing}|I saw them {ing}"),
    "demonstrative them": ("them boys {ing}|those boys are {ing}", "them folks {past}|those people {past}"),
    "uninverted questions": ("why {he} {ing}|why is {he} {ing}", "how {many} gon {base}|how will {many} {base}"),
    "double modals": ("{he} might could {base}|{he} might manage to {base}", "{he} come {ing}|{he} dares to {base}"),
}
_SPELLINGS = {
    "final -in": [(r"(?<=\w\w)ing\b(?<!thing)(?<!bring)", "in")],
    "th as d": [
        (r"\bthe\b", "da"),
        (r"\bthat\b", "dat"),
        (r"\bthey\b", "dey"),
        (r"\bthem\b", "dem"),
        (r"\bwith\b", "wit"),
    ],
    "informal spellings": [
        (r"\byou\b", "u"),
        (r"\band\b", "n"),
        (r"\bbecause\b", "cuz"),
        (r"\bfor\b", "fa"),
        ("ain't", "aint"),
    ],
}
_OPENINGS = (
    ("man ", "wow, "),
    ("girl ", "listen, "),
    ("bruh ", "come on, "),
    ("yo ", "hey, "),
    ("ion know, ", "I don't know, "),
)
_CLOSINGS = (
    (" fr", ", really"),
    (" tho", " though"),
    (" n stuff", " and so on"),
    (" y'all", ", everyone"),
    (" rn", " right now"),
)
FEATURES = (*_CLAUSES, *_SPELLINGS)


def _clause(rng: random.Random) -> list[str]:
    *forms, rest = rng.choice(_PHRASES)
    slots = {
        name: f"{form} {rest}".strip()
        for name, form in zip(("base", "third", "ing", "past", "done"), forms, strict=True)
    }
    slots |= {name: rng.choice(words) for name, words in _SLOTS.items()}
    return rng.choice(rng.choice(list(_CLAUSES.values()))).format(**slots).split("|")


def rule_made_pairs(count: int) -> Iterator[tuple[str, str]]:
    """From one bare clause with one feature to two clauses with several."""
    rng = random.Random(0)
    for _ in range(count):
        aae, sae = _clause(rng)
        if rng.random() < 0.25:
            joint = rng.choice((" and ", " but ", " because ", ", so "))
            aae, sae = (own + joint + more for own, more in zip((aae, sae), _clause(rng), strict=True))
        for rules in _SPELLINGS.values():
            for pattern, spelling in rules if rng.random() < 0.2 else ():
                aae = re.sub(pattern, spelling, aae)
        before, after = (rng.choice(own) if rng.random() < 0.12 else ("", "") for own in (_OPENINGS, _CLOSINGS))
        aae, sae = (before[side] + text + after[side] for side, text in enumerate((aae, sae)))
        if (style := rng.random()) < 0.35:
            sae = f"{sae[0].upper()}{sae[1:]}."
            aae = f"{aae[0].upper()}{aae[1:]}." if style < 0.2 else aae
        yield aae, sae
