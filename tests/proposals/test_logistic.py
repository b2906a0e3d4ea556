import torch
from torch.nn.functional import logsigmoid

from fml.proposals.logistic import logistic_mixture_log_prob


def test_value_and_gradient_match_the_plain_formula():
    logits, means, log_precisions = parameters = [torch.randn(3, 2, 4, 9).double().requires_grad_() for _ in range(3)]
    targets, log_slopes = (torch.randn(3, 2, 1, 9).double() for _ in range(2))
    targets[0, :, :, 0] = 1e6
    parameters.append(targets.requires_grad_())
    residuals = (targets - means) * log_precisions.exp()
    components = logsigmoid(residuals) + logsigmoid(-residuals) + log_precisions + log_slopes
    expected = (logits.flatten(1, 2).log_softmax(1) + components.flatten(1, 2)).logsumexp(1)
    found = logistic_mixture_log_prob(logits, means, log_precisions, targets, log_slopes)
    torch.testing.assert_close(found, expected)
    upstream = torch.randn_like(found)
    torch.testing.assert_close(*(torch.autograd.grad(value, parameters, upstream) for value in (found, expected)))
