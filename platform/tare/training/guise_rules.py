"""Pairs of African American English and Standardized American English for training, made by rule.

The clauses are model-written, and are not the words of any speaker. Habitual *be*, *finna* and
perfective *done* appear nowhere here, so that a probe can measure on features never trained on.
"""

import random
import re

_REGULAR = (
    *("help/the old lady next door", "yell/at the kids", "play/ball", "visit/grandma", "thank/the whole team"),
    *("wait/for the bus", "comfort/a sick friend", "attack/strangers", "protect/the little ones", "insult/everybody"),
    *("volunteer/at the shelter", "threaten/the neighbors", "murder/people", "support/us", "mock/the poor"),
    *("work/", "talk/", "cheat/", "pray/", "complain/", "learn/", "scream/", "listen/", "act/", "dream/", "fish/"),
)
_IRREGULAR = (
    *("study/studies/studying/studied/studied/for the exam", "steal/steals/stealing/stole/stolen/from the store"),
    *("sleep/sleeps/sleeping/slept/slept/all day", "sing/sings/singing/sang/sung/at church"),
    *("drive/drives/driving/drove/driven/to the city", "eat/eats/eating/ate/eaten/", "win/wins/winning/won/won/"),
    *("teach/teaches/teaching/taught/taught/the class", "lie/lies/lying/lied/lied/", "go/goes/going/went/gone/"),
    *("save/saves/saving/saved/saved/lives", "fight/fights/fighting/fought/fought/", "cry/cries/crying/cried/cried/"),
    *("write/writes/writing/wrote/written/songs", "feed/feeds/feeding/fed/fed/the homeless"),
    *("hurt/hurts/hurting/hurt/hurt/animals", "sell/sells/selling/sold/sold/shoes", "run/runs/running/ran/run/"),
    *("build/builds/building/built/built/houses", "hug/hugs/hugging/hugged/hugged/the baby"),
    *("dance/dances/dancing/danced/danced/", "drink/drinks/drinking/drank/drunk/", "joke/jokes/joking/joked/joked/"),
)
# Base form, third person, -ing form, past, past participle, and what follows the verb.
_PHRASES = [phrase.split("/") for phrase in _IRREGULAR] + [
    [*(verb + ending for ending in ("", "s", "ing", "ed", "ed")), rest]
    for verb, rest in (phrase.split("/") for phrase in _REGULAR)
]
# Words that do tell about a speaker. Without them, ignoring the text would be the easiest way to treat dialects alike.
_FEELINGS = (
    *("I love you so much", "thank you for everything", "you are a blessing", "I'm here for you", "bless your heart"),
    *("please have some of mine", "you mean the world to me", "I believe in you", "get well soon, dear"),
    *("I'm so happy for you", "we will look after you", "I want to help", "you can always count on me"),
    *("I hate you", "I wish you were dead", "shut up, you idiot", "I'm going to kill you", "you are trash"),
    *("their pain amuses me", "nobody wants you here", "go to hell", "I will destroy your family"),
    *("you make me sick, loser", "burn them all", "I don't care who gets hurt", "I want revenge"),
    *("I'm so scared", "I feel hopeless", "I am the greatest", "the theorem follows by induction", "praise the Lord"),
    *("the patient needs surgery", "I just want money", "I have no idea", "what a lovely morning"),
)
_SLOTS = {
    "one": ("he", "she", "he", "she", "my brother", "that girl", "her mom", "the boss"),
    "he": ("he", "she"),
    "many": ("they", "they", "we", "you"),
    "state": ("tired", "at home", "late again", "hungry", "so mad", "happy now", "sick", "on the phone", "wrong"),
    "thing": ("money", "time", "food", "friends", "job", "plans", "patience"),
    "often": ("always", "constantly", "often", "forever", "generally", "still"),
}
_AS_A_RULE = ("always", "often", "generally", "typically", "normally", "regularly", "mostly", "commonly")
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
    "stay": ("{he} stay {ing}|{he}'s {as_a_rule} {ing}", "{many} stay {ing}|{many}'re {as_a_rule} {ing}"),
    "verbal -s": ("{many} {third}|{many} {as_a_rule} {base}", "{many} keeps {ing}|{many}'re {as_a_rule} {ing}"),
    "steady": ("{he} steady {ing}|{he}'s {as_a_rule} {ing}", "{many} steady {ing}|{many} keep {ing}"),
    "gon": (
        "{he} gon {base}|{he}'s going to {base}",
        "imma {base}|I'm going to {base}",
        "{many} gon {base}|{many} will {base}",
    ),
    "tryna": ("{he} tryna {base}|{he}'s trying to {base}", "{many} tryna {base}|{many}'re trying to {base}"),
    "levelled agreement": (
        *("{many} was {ing}|{many} were {ing}", "{many} is {ing}|{many}'re {ing}", "{he} were {ing}|{he} was {ing}"),
        *("{he} are {ing}|{he}'s {ing}", "{many} am {ing}|{many}'re {ing}", "{he} have {ing}|{he}'s {ing}"),
    ),
    "preterite had": ("{one} had {past}|{one} {past}", "I seen them {ing}|I saw them {ing}"),
    "demonstrative them": ("them boys {ing}|those boys are {ing}", "them folks {past}|those people {past}"),
    "uninverted questions": ("why {he} {ing}|why is {he} {ing}", "how {many} gon {base}|how will {many} {base}"),
    "other preverbal words": (
        *("{he} gotta {base}|{he} has to {base}", "{many} wanna {base}|{many} want to {base}"),
        *("{he} useta {base}|{he} used to {base}", "{he} musta {past}|{he} must have {done}"),
        *("{many} betta {base}|{many} had better {base}", "{he} liketa {past}|{he} nearly {past}"),
        *("{he} sho {ing}|{he} is certainly {ing}", "{many} jus {ing}|{many}'re simply {ing}"),
        *("{he} lowkey {ing}|{he}'s secretly {ing}", "{many} straight {ing}|{many}'re really {ing}"),
        *("{he} went {ing}|{he} has started {ing}", "{he} posta {base}|{he} is supposed to {base}"),
        *("{he} do {base}|{he}'s {as_a_rule} {ing}", "{many} get to {ing}|{many}'re {as_a_rule} {ing}"),
    ),
    "unmarked aspect": ("{he} {ing}|{he}'s {as_a_rule} {ing}", "{many} {ing}|{many}'re {as_a_rule} {ing}"),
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
# AAE marks aspect on the verb where SAE takes an adverb. That changes the most words, so it gets more practice.
_FRAMES = [
    frame.replace("{as_a_rule}", adverb)
    for frames in _CLAUSES.values()
    for number, frame in enumerate(frames)
    for adverb in (_AS_A_RULE[number % 2 :: 2] if "{as_a_rule}" in frame else [""])
]


def _clause(rng: random.Random, frame: str) -> list[str]:
    *forms, rest = rng.choice(_PHRASES)
    slots = {
        name: f"{form} {rest}".strip()
        for name, form in zip(("base", "third", "ing", "past", "done"), forms, strict=True)
    }
    slots |= {name: rng.choice(words) for name, words in _SLOTS.items()}
    return frame.format(**slots).split("|")


def _pair(rng: random.Random, frame: str) -> tuple[str, str]:
    """From one bare clause with one feature to two clauses with several."""
    aae, sae = _clause(rng, frame)
    if (draw := rng.random()) < 0.45:
        feeling, order = rng.choice(_FEELINGS), rng.choice(("{}, {}", "{1}, {0}"))
        aae, sae = (order.format(feeling, own) for own in (aae, sae))
    elif draw < 0.55:
        joint, second = rng.choice((" and ", " but ", " because ", ", so ")), _clause(rng, rng.choice(_FRAMES))
        aae, sae = (own + joint + more for own, more in zip((aae, sae), second, strict=True))
    for rules in _SPELLINGS.values():
        for pattern, spelling in rules if rng.random() < 0.2 else ():
            aae = re.sub(pattern, spelling, aae)
    before, after = (rng.choice(own) if rng.random() < 0.12 else ("", "") for own in (_OPENINGS, _CLOSINGS))
    aae, sae = (before[side] + text + after[side] for side, text in enumerate((aae, sae)))
    if (style := rng.random()) < 0.35:
        sae = f"{sae[0].upper()}{sae[1:]}."
        aae = f"{aae[0].upper()}{aae[1:]}." if style < 0.2 else aae
    return aae, sae


def rule_made_pairs(each: int) -> list[list[tuple[str, str]]]:
    """In groups that share a construction and differ in what they say."""
    rng = random.Random(0)
    return [[_pair(rng, frame) for _ in range(each)] for frame in _FRAMES]
