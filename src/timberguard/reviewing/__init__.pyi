from .folder import ReviewFolder as ReviewFolder
from .folder import folder_of as folder_of
from .folder import load_answers as load_answers
