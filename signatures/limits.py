"""What an export accepts at most. Each field is an export flag of the same name."""

from dataclasses import dataclass, field

# Starts each error for work that a request's time limit ended. Clients send such rows again in smaller parts.
OUT_OF_TIME = "The request ran out of time"


class Unchosen(int):
    """A limit's default, where a model's own measure may take its place."""


def _limit(default: int, help: str) -> int:
    return field(default=default, metadata={"help": help})


@dataclass(frozen=True)
class Limits:
    max_row_bytes: int = _limit(2**20, "bytes of text in one row")
    max_options_bytes: int = _limit(2**16, "bytes in one row's options")
    max_rows: int = _limit(10_000, "rows in one request")
    max_request_bytes: int = _limit(2**24, "bytes of text in one request, and of its distinct options")
    max_answer_bytes: int = _limit(2**27, "bytes of text in one answer, at which its work stops")
    max_source_tokens: int = _limit(
        Unchosen(1024),
        "source tokens in one unsplit segment; a language model takes all its positions",
    )
    max_beam_size: int = _limit(32, "the largest beam_size")
    max_n_best: int = _limit(5, "the largest n_best, and the width of the translations output")
    max_output_tokens: int = _limit(2048, "the largest max_length")
    max_num_generate: int = _limit(10_000, "the largest num_generate")
    max_seconds: int = _limit(120, "seconds of work on one request, after which it stops")

    @property
    def out_of_time(self) -> str:
        return (
            f"{OUT_OF_TIME} after {self.max_seconds} s, the model's max_seconds; ask for less in a request."
        )
