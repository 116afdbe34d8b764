"""Every guess about what a column is for. The entry points guess once, and nothing below guesses again."""

from timberguard.data.guessing.giveaways import GIVES_AWAY, giveaways
from timberguard.data.guessing.ids import is_id
from timberguard.data.guessing.roles import OF_THE_LABELLING, is_known_to_a_model, with_guessed_roles

__all__ = [
    "GIVES_AWAY",
    "OF_THE_LABELLING",
    "giveaways",
    "is_id",
    "is_known_to_a_model",
    "with_guessed_roles",
]
