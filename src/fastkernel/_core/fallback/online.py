"""Learning from one row at a time."""

import numpy as np
from scipy.special import expit

from ..online import Field, Learners, Loss, Rule, Schedule
from ..structures import Array, Rows
from .linear import row_of, shrunk


def _loss(rule: Rule, z: Array) -> tuple[Array, Array]:
    """The loss, and minus its derivative in the margin z."""
    lack = 1 - z
    match rule.loss:
        case Loss.HINGE:
            return np.maximum(lack, 0), z <= 1
        case Loss.PERCEPTRON:
            return np.maximum(-z, 0), z <= 0
        case Loss.LOG_LOSS:
            return np.logaddexp(0, -z), expit(-z)
        case Loss.HUBER:
            excess = np.clip(lack, -rule.epsilon, rule.epsilon)
            return excess * (lack - excess / 2), excess
        case Loss.SQUARED_HINGE | Loss.MODIFIED_HUBER:
            excess = np.clip(lack, 0, 2 if rule.loss == Loss.MODIFIED_HUBER else np.inf)
            return excess * (2 * lack - excess), 2 * excess
    excess = shrunk(lack, rule.epsilon)
    return (np.abs(excess), np.sign(excess)) if rule.loss == Loss.TUBE else (excess**2, 2 * excess)


def _settle(learners: Learners) -> None:
    table, v, sums, _ = learners
    if sums is not None:
        sums += table[:, Field.SCALE_SUM, None] * v
    v *= table[:, Field.SCALE, None]
    table[:, Field.SCALE], table[:, Field.SCALE_SUM] = 1, 0


def sgd(
    rows: Rows,
    order: Array,
    labels: Array,
    row_weights: Array,
    rule: Rule,
    clock: float,
    learners: Learners,
) -> None:
    table, v, sums, paid = learners
    label, active, positive, negative, eta0, intercept, intercept_sum, *rest = table.T
    l1_total, total_loss, mistakes, scale, scale_sum = rest
    with np.errstate(all="ignore"):  # the caller looks for overflow
        for t, i in enumerate(order.tolist(), int(clock)):
            features, x = row_of(rows, i)
            y = np.where(label == labels[i], 1.0, -1.0)
            weight = np.where(y > 0, positive, negative) * active * row_weights[i]
            before = v[:, features].copy()
            z = y * (scale * (before @ x) + intercept)
            loss, slope = _loss(rule, z)
            total_loss += weight * loss
            mistakes += (z <= 0) & (weight > 0)

            eta = eta0 * active
            if rule.schedule == Schedule.OPTIMAL:
                eta /= rule.offset + t
            elif rule.schedule == Schedule.INVERSE_SCALING:
                eta *= t**-rule.power
            step = eta * np.minimum(np.maximum(slope, -1e12), 1e12)
            if rule.schedule == Schedule.AGGRESSIVE:
                step = np.minimum(eta, loss / rows.norms[i]) if rows.norms[i] else 0 * eta
            elif rule.schedule == Schedule.SOFT_AGGRESSIVE:
                step = loss / (rows.norms[i] + 0.5 / eta)
            step *= y * weight
            scale *= np.maximum(1 - eta * rule.l2, 0)
            if scale.min() < 1e-5:  # any smaller, and the sums would cancel
                _settle(learners)
                before = v[:, features].copy()
            after = before + (step / scale)[:, None] * x
            intercept += step * rule.fit_intercept

            if paid is not None:  # Tsuruoka, Tsujii and Ananiadou (2009)
                l1_total += eta * rule.l1
                signs = np.sign(after) * active[:, None]
                owed = (l1_total[:, None] + signs * paid[:, features]) / scale[:, None]
                change = -signs * np.minimum(owed, np.abs(after))
                paid[:, features] += change * scale[:, None]
                after += change
            v[:, features] = after
            if sums is not None and t >= rule.average_from:
                sums[:, features] -= scale_sum[:, None] * (after - before)
                scale_sum += scale * active
                intercept_sum += intercept * active
        _settle(learners)


def kernel_perceptron(
    kernel: Array, scores: Array, steps: Array, intercepts: Array, constant: float
) -> None:
    for k, own_steps in enumerate(steps):
        for i, step in enumerate(own_steps.tolist()):
            if step * (scores[k, i] + intercepts[k]) > 0:
                own_steps[i] = 0
            elif step:
                scores[k] += step * kernel[i]
                intercepts[k] += step * constant


def kernel_lms(
    kernel: Array,
    norms: Array,
    coef: Array,
    size: int,
    errors: Array,
    updated: Array,
    step: float,
    reach: float,
) -> int:
    for i, own in enumerate(norms[(old := size) :].tolist()):
        errors[i] -= kernel[i, :size] @ coef[:size]
        distances = norms[:size] - 2 * kernel[i, :size]
        best = distances.argmin() if size else -1
        if size < len(coef) and own != 0 and not (size and own + distances[best] <= reach):
            best, norms[size], kernel[:, size] = size, own, kernel[:, old + i]
            size += 1
        updated[i] = best
        if best >= 0:
            coef[best] += step * errors[i] / max(abs(own), abs(norms[best]))
    return size
