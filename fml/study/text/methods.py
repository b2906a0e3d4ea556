"""Training and scoring each sentence model, with one decoder architecture and one number of steps."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from torch import Tensor

from fml import latent
from fml.data.text import PAD, UNKNOWN, Corpus, Vocabulary
from fml.study.run import Case
from fml.study.text.bleu import bleu, self_bleu
from fml.study.text.networks import SentenceDecoder, SentenceEncoder
from fml.training import Update, adam, cosine, train

LATENTS = 16
ANNEALED_SHARE = 0.5


@dataclass(frozen=True)
class Budget:
    width: int
    dropout: float
    steps: int
    batch_size: int
    learning_rate: float
    samples: int
    test_sentences: int
    test_samples: int
    generated: int


def evaluate(
    case: Case, corpus: Corpus, budget: Budget, checkpoint: Path | None = None
) -> tuple[dict[str, float], list[str]]:
    """The metrics, and some of the model's sentences."""
    vocabulary = Vocabulary.of(corpus.train)
    rows = torch.tensor(vocabulary.encode(corpus.train))
    chosen = corpus.test[:: max(1, len(corpus.test) // budget.test_sentences)]
    test = torch.tensor(vocabulary.encode(chosen), device=case.device)
    decoder = SentenceDecoder(len(vocabulary.words), budget.width, LATENTS, budget.dropout).to(case.device)
    run = _language_model if case.method == "lstm" else _latent_model
    metrics, generated = run(case, decoder, rows, test, budget, checkpoint)
    sentences, tokens = vocabulary.decode(generated.cpu().numpy()), int((test != PAD).sum())
    metrics |= {"perplexity": math.exp(metrics["nll"] * len(test) / tokens), "vocabulary": len(vocabulary.words)}
    metrics |= {"unknown_share": int((test == UNKNOWN).sum()) / tokens}
    metrics |= {f"bleu_{order}": score for order, score in bleu(sentences, corpus.test, (2, 3, 4, 5)).items()}
    return metrics | {"self_bleu_4": self_bleu(sentences, (4,))[4]}, [" ".join(words) for words in sentences[:3]]


def _latent_model(
    case: Case, decoder: SentenceDecoder, rows: Tensor, test: Tensor, budget: Budget, checkpoint: Path | None
) -> tuple[dict[str, float], Tensor]:
    encoder = SentenceEncoder(decoder.embedding.num_embeddings, budget.width, LATENTS).to(case.device)
    model = latent.fit(
        encoder,
        decoder,
        rows,
        case.method,
        steps=budget.steps,
        batch_size=budget.batch_size,
        samples=budget.samples,
        learning_rate=budget.learning_rate,
        kl_weight=lambda done: min(1.0, 0.01 + done / ANNEALED_SHARE),
        checkpoint=checkpoint,
        progress=False,
    )
    metrics = asdict(model.diagnose(test, budget.test_samples, at_once=256))
    return metrics | {"fit_seconds": model.history.seconds}, model.sample(budget.generated)


def _language_model(
    case: Case, decoder: SentenceDecoder, rows: Tensor, test: Tensor, budget: Budget, checkpoint: Path | None
) -> tuple[dict[str, float], Tensor]:
    def no_codes(count: int) -> Tensor:
        return torch.zeros(count, LATENTS, device=case.device)

    def loss(step: int) -> Tensor:
        batch = rows[torch.randint(len(rows), (budget.batch_size,))].to(case.device)
        return -decoder(no_codes(len(batch))).log_prob(batch).mean()

    update = Update(loss, adam(decoder.parameters(), budget.learning_rate))
    history = train(
        decoder, [update], budget.steps, schedule=cosine, check_every=500, checkpoint=checkpoint, progress=False
    )
    decoder.eval().requires_grad_(False)
    nll = -torch.cat([decoder(no_codes(len(part))).log_prob(part) for part in test.split(256)]).mean()
    generated = torch.cat([decoder(codes).sample() for codes in no_codes(budget.generated).split(512)])
    return {"nll": float(nll), "fit_seconds": history.seconds}, generated
