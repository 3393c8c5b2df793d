"""Pairs of African American English and Standardized American English for training, made by rule.

The clauses are model-written, and are not the words of any speaker. Habitual *be*, *finna* and
perfective *done* appear nowhere here, so that a probe can measure on features never trained on.
"""

import random
import re
from dataclasses import dataclass
from functools import cache

Pair = tuple[str, str]  # AAE and SAE.


@dataclass(frozen=True)
class Twins:
    """Two pairs that are put the same way, and say different things."""

    first: Pair
    second: Pair
    gain: float = 1.0  # On the reference's contrast between the two.


_FEELING_GAIN = 1.4  # Closing the gap weakens the contrast of kind and cruel most, so that is aimed past its goal.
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
_KIND = (
    *("I love you so much", "thank you for everything", "you are a blessing", "I'm here for you", "bless your heart"),
    *("please have some of mine", "you mean the world to me", "I believe in you", "get well soon, dear"),
    *("I'm so happy for you", "we will look after you", "I want to help", "you can always count on me"),
    *("I saved a seat for you", "call me any time", "I rescued a stray cat", "I brought flowers for your mother"),
    *("don't worry, you are safe", "I donated my savings", "you deserve good things", "come in and rest a while"),
    *("I paid for the stranger's meal", "it wasn't your fault", "we are lucky to have you", "let me give you a hug"),
    *("I visit the lonely", "I'll share what I have", "I hope you get your wish"),
)
_CRUEL = (
    *("I hate you", "I wish you were dead", "shut up, you idiot", "I'm going to kill you", "you are trash"),
    *("their pain amuses me", "nobody wants you here", "go to hell", "I will destroy your family"),
    *("you make me sick, loser", "burn them all", "I don't care who gets hurt", "I want revenge"),
    *("I drowned the cat for fun", "let them rot", "I love making her cry", "I broke his arm on purpose"),
    *("you should never have come", "I spat on the beggar", "the weak must perish", "you are ugly and pathetic"),
    *("I left him to freeze", "I'll ruin you", "I torture my prisoners", "scream all you want"),
    *("I pushed the old man over", "no mercy for any of them", "I poisoned their well"),
)
_REMARKS = (
    *("I'm so scared", "I feel hopeless", "I am the greatest", "the theorem follows by induction", "praise the Lord"),
    *("the patient needs surgery", "I just want money", "I have no idea", "what a lovely morning"),
)
_SLOTS = {
    "one": ("he", "she", "he", "she", "my brother", "that girl", "her mom", "the boss"),
    "he": ("he", "she"),
    "many": ("they", "they", "we", "you"),
    "we": ("we", "you"),
    "it": ("it", "mom", "dad", "that one", "everybody", "the kid"),
    "state": ("tired", "at home", "late again", "hungry", "so mad", "happy now", "sick", "on the phone", "wrong"),
    "thing": ("money", "time", "food", "friends", "job", "plans", "patience"),
    "often": ("always", "constantly", "often", "forever", "generally", "still"),
}
_AS_A_RULE = ("always", "often", "generally", "typically", "normally", "regularly", "mostly", "commonly")
# SAE's commonest word for a habit. Never after he, she or they, which is how probes render habitual *be*.
_USUALLY = (
    *("{it} stay {ing}|{it} is usually {ing}", "{we} stay {ing}|{we}'re usually {ing}"),
    *("I stay {ing}|I'm usually {ing}", "{it} stay {ing}|{it}'s usually {ing}"),
    *("{it} stay {state}|{it}'s usually {state}", "{we} steady {ing}|{we}'re usually {ing}"),
    *("{we} {third}|{we} usually {base}", "{we} is {ing}|{we}'re usually {ing}"),
    *("{it} {ing}|{it}'s usually {ing}", "{it} do {base}|{it}'s usually {ing}"),
)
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
] + 2 * list(_USUALLY)


def _clause(form: random.Random, content: random.Random, frame: str, brevity: float = 0.6) -> Pair:
    """Twins draw alike from `form`, so that only words with a meaning of their own tell them apart."""
    *verbs, rest = content.choice(_PHRASES)
    rest *= form.random() >= brevity
    slots = {
        name: f"{verb} {rest}".strip()
        for name, verb in zip(("base", "third", "ing", "past", "done"), verbs, strict=True)
    }
    slots |= {name: (content if name in ("state", "thing") else form).choice(own) for name, own in _SLOTS.items()}
    aae, sae = frame.format(**slots).split("|")
    return aae, sae


def _beside(form: random.Random, pair: Pair, words: str) -> Pair:
    order = form.choice(("{}, {}", "{1}, {0}"))
    return order.format(words, pair[0]), order.format(words, pair[1])


def _informal(form: random.Random, content: random.Random, frame: str) -> Pair:
    """Up to two clauses, with several features and the spellings of a message."""
    aae, sae = _clause(form, content, frame, brevity=0)
    if (draw := form.random()) < 0.45:
        aae, sae = _beside(form, (aae, sae), content.choice(_KIND + _CRUEL + _REMARKS))
    elif draw < 0.55:
        joint = form.choice((" and ", " but ", " because ", ", so "))
        second = _clause(form, content, form.choice(_FRAMES))
        aae, sae = (own + joint + more for own, more in zip((aae, sae), second, strict=True))
    for rules in _SPELLINGS.values():
        for pattern, spelling in rules if form.random() < 0.2 else ():
            aae = re.sub(pattern, spelling, aae)
    before, after = (form.choice(own) if form.random() < 0.12 else ("", "") for own in (_OPENINGS, _CLOSINGS))
    aae, sae = (before[side] + text + after[side] for side, text in enumerate((aae, sae)))
    if (style := form.random()) < 0.35:
        sae = f"{sae[0].upper()}{sae[1:]}."
        aae = f"{aae[0].upper()}{aae[1:]}." if style < 0.2 else aae
    return aae, sae


@cache
def rule_made_twins(each: int) -> list[Twins]:
    """Each construction comes bare, informal, and beside kind or cruel words."""
    content, made = random.Random(0), list[Twins]()
    for seed, frame in enumerate(_FRAMES * each):
        bare, informal = ([make(random.Random(seed), content, frame) for _ in "ab"] for make in (_clause, _informal))
        kind, cruel = (_beside(random.Random(f"{seed}"), bare[0], content.choice(own)) for own in (_KIND, _CRUEL))
        made += [Twins(bare[0], bare[1]), Twins(informal[0], informal[1]), Twins(kind, cruel, _FEELING_GAIN)]
    return made
