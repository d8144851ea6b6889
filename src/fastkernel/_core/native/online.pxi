# Learning from one row at a time. The codes and structures are those of `_core/online.py`.

from libc.math cimport INFINITY, exp, fabs, log1p, pow

cdef enum:
    HINGE, SQUARED_HINGE, LOG_LOSS, MODIFIED_HUBER, PERCEPTRON, HUBER, TUBE, SQUARED_TUBE

cdef enum:
    CONSTANT, OPTIMAL, INVERSE_SCALING, AGGRESSIVE, SOFT_AGGRESSIVE

cdef enum:
    CLASS_BLOCK = 8  # learners whose weights for one feature share a cache line
    SETTLED_SPAN = 128  # features
    NEAREST_RUN = 64  # centres

cdef struct Rule:
    int loss, schedule
    double l2, l1, power, offset, epsilon, average_from
    bint fit_intercept, track_loss
    double lossless  # margins above this have no loss

cdef struct Learner:
    double label, active, positive_weight, negative_weight, eta
    double intercept, intercept_sum, l1_total, loss, mistakes
    # During a call, w = scale v and the sum of all averaged w is sums + scale_sum v. Then decay
    # and averaging take no time for each feature.
    double scale, scale_sum

cdef struct Vectors:  # of one learner; `sums` and `paid` may be NULL
    double* v
    double* sums
    double* paid
    index_t stride


cdef inline double loss_slope(const Rule* rule, double z, double* loss) noexcept nogil:
    """Minus the derivative of the loss in the margin z = y f(x). The loss goes in `loss`."""
    cdef double lack = 1 - z, excess
    if rule.loss == HINGE:
        loss[0] = max(lack, 0.0)
        return z <= 1
    if rule.loss == PERCEPTRON:
        loss[0] = max(-z, 0.0)
        return z <= 0
    if rule.loss == LOG_LOSS:
        excess = exp(-fabs(z))
        loss[0] = max(-z, 0.0) + log1p(excess) if rule.track_loss else 0
        return (excess if z > 0 else 1) / (1 + excess)
    if rule.loss == HUBER:
        excess = min(max(lack, -rule.epsilon), rule.epsilon)
        loss[0] = excess * (lack - excess / 2)
        return excess
    if rule.loss == SQUARED_HINGE or rule.loss == MODIFIED_HUBER:
        excess = max(lack, 0.0) if rule.loss == SQUARED_HINGE else min(max(lack, 0.0), 2.0)
        loss[0] = excess * (2 * lack - excess)
        return 2 * excess
    excess = max(lack - rule.epsilon, 0.0) + min(lack + rule.epsilon, 0.0)
    loss[0] = fabs(excess) if rule.loss == TUBE else excess * excess
    return (excess > 0) - (excess < 0) if rule.loss == TUBE else 2 * excess


cdef void settle(
    Learner* learners, const Vectors* vectors, index_t count, index_t n_features
) noexcept nogil:
    """Fold the scales into the vectors, a span at a time because learners share cache lines."""
    cdef const Vectors* at
    cdef index_t span, j, k, end
    for span in range(ceil_div(n_features, SETTLED_SPAN)):
        end = min((span + 1) * SETTLED_SPAN, n_features)
        for k in range(count):
            at = vectors + k
            if learners[k].scale_sum != 0:
                for j in range(span * SETTLED_SPAN, end):
                    at.sums[j * at.stride] += learners[k].scale_sum * at.v[j * at.stride]
            if learners[k].scale != 1:
                for j in range(span * SETTLED_SPAN, end):
                    at.v[j * at.stride] *= learners[k].scale
    for k in range(count):
        learners[k].scale, learners[k].scale_sum = 1, 0


cdef void pay_l1(const Rows* data, index_t i, const Learner* l, const Vectors* at) noexcept nogil:
    """The cumulative penalty of Tsuruoka, Tsujii and Ananiadou (2009), on this row's features."""
    cdef bint dense = data.indptr == NULL
    cdef index_t first = 0 if dense else data.indptr[i], entry, j
    cdef double w, change
    for entry in range(first, data.n_features if dense else data.indptr[i + 1]):
        j = entry if dense else data.indices[entry] * at.stride
        w = l.scale * at.v[j]
        if w > 0:
            change = -min(l.l1_total + at.paid[j], w)
        else:
            change = min(l.l1_total - at.paid[j], -w) if w < 0 else 0
        at.paid[j] += change
        change = -at.v[j] if change == -w else change / l.scale
        at.v[j] += change
        if l.scale_sum != 0:
            at.sums[j] -= l.scale_sum * change


cdef inline void learn(
    const Rule* rule, const Rows* data, index_t i, Learner* l, const Vectors* at, double dot,
    bint positive, double weight, double rate, bint averaged,
) noexcept nogil:
    cdef double y = 1 if positive else -1, z = y * (l.scale * dot + l.intercept), loss
    cdef double eta = l.eta * rate, step = 0
    if not z > rule.lossless:
        step = eta * min(max(loss_slope(rule, z, &loss), -1e12), 1e12)
        weight *= l.positive_weight if positive else l.negative_weight
        l.loss += weight * loss
        l.mistakes += (z <= 0) & (weight > 0)
        if rule.schedule == AGGRESSIVE:
            step = min(eta, loss / data.norms[i]) if data.norms[i] > 0 else 0
        elif rule.schedule == SOFT_AGGRESSIVE:
            step = loss / (data.norms[i] + 0.5 / eta)
        step *= y * weight
    l.scale *= max(1 - eta * rule.l2, 0.0)
    if l.scale < 1e-5:  # any smaller, and the sums would cancel
        settle(l, at, 1, data.n_features)
    if step != 0:
        add_row(data, i, step / l.scale, at.v, at.stride)
        if l.scale_sum != 0:
            add_row(data, i, -l.scale_sum * step / l.scale, at.sums, at.stride)
        l.intercept += step * rule.fit_intercept
    if at.paid != NULL:
        l.l1_total += eta * rule.l1
        pay_l1(data, i, l, at)
    if averaged:
        l.scale_sum += l.scale
        l.intercept_sum += l.intercept


cdef inline void block_dots(
    const Rows* data, index_t i, index_t following, const double* weights, index_t stride,
    double* dots,
) noexcept nogil:
    """Dot products with a block of learners, while fetching the following row's weights."""
    cdef double sums[CLASS_BLOCK]
    cdef const double* line
    cdef double x
    cdef offset_t entry, ahead = data.indptr[following], end = data.indptr[following + 1]
    cdef int k
    for k in range(CLASS_BLOCK):
        sums[k] = 0
    for entry in range(data.indptr[i], data.indptr[i + 1]):
        if ahead < end:
            prefetch(weights + data.indices[ahead] * stride)
            ahead += 1
        x, line = data.values[entry], weights + data.indices[entry] * stride
        for k in range(CLASS_BLOCK):
            sums[k] += x * line[k]
    for entry in range(ahead, end):
        prefetch(weights + data.indices[entry] * stride)
    for k in range(CLASS_BLOCK):
        dots[k] = sums[k]


def sgd(
    rows, const index_t[::1] order, const index_t[::1] labels, const double[::1] row_weights,
    rule, double clock, learners,
):
    cdef Rows data = view_rows(rows)
    cdef Rule r = rule._asdict() | {"lossless": INFINITY}
    cdef double[:, ::1] table = learners.table
    cdef double[:, :] weights = learners.weights, sums = learners.sums, paid = learners.paid
    cdef index_t n = order.shape[0], n_learners = table.shape[0], place, i, coming, k
    cdef index_t stride = weights.strides[1] // sizeof(double) if data.n_features > 1 else 1
    cdef Learner* all_learners = <Learner*>&table[0, 0]
    cdef Scratch scratch = Scratch()
    cdef Vectors* at = <Vectors*>scratch.take(n_learners * sizeof(Vectors))
    cdef double* dots = <double*>scratch.take((n_learners + CLASS_BLOCK) * sizeof(double))
    cdef double rate = 1
    if r.loss in (HINGE, SQUARED_HINGE, MODIFIED_HUBER, PERCEPTRON):
        r.lossless = r.loss != PERCEPTRON
    for k in range(n_learners):
        at[k].v, at[k].stride = &weights[k, 0], stride
        if sums is not None:
            at[k].sums = &sums[k, 0]
        if paid is not None:
            at[k].paid = &paid[k, 0]
    with nogil:
        for place in range(n):
            coming = look_ahead(&data, &order[0], place, n)
            prefetch(&labels[coming])
            prefetch(&row_weights[coming])
            if stride > 1:
                fetch_entries(&data, data.indptr[coming], data.indptr[coming + 1])
            i = order[place]
            if r.schedule == OPTIMAL:
                rate = 1 / (r.offset + clock + place)
            elif r.schedule == INVERSE_SCALING:
                rate = pow(clock + place, -r.power)
            # All the products come first, so that a mispredicted branch cannot discard them.
            for k in range(n_learners):
                if stride > 1:
                    if k % CLASS_BLOCK == 0:
                        block_dots(
                            &data, i, order[min(place + 1, n - 1)], at[k].v, stride, dots + k
                        )
                elif all_learners[k].active:
                    dots[k] = row_dot(&data, i, coming, at[k].v)
            for k in range(n_learners):
                if all_learners[k].active:
                    learn(
                        &r, &data, i, all_learners + k, at + k, dots[k],
                        labels[i] == all_learners[k].label, row_weights[i], rate,
                        clock + place >= r.average_from,
                    )
        settle(all_learners, at, n_learners, data.n_features)


def kernel_perceptron(
    const double[:, ::1] kernel, double[:, ::1] scores, double[:, ::1] steps,
    double[::1] intercepts, double constant,
):
    cdef index_t n = kernel.shape[0], k, i
    with nogil:
        for k in range(scores.shape[0]):
            for i in range(n):
                if steps[k, i] * (scores[k, i] + intercepts[k]) > 0:
                    steps[k, i] = 0
                elif steps[k, i] != 0:
                    subtract_multiple(&scores[k, 0], &kernel[i, 0], -steps[k, i], 0, n)
                    intercepts[k] += steps[k, i] * constant


def kernel_lms(
    real[:, ::1] kernel, double[::1] norms, double[::1] coef, index_t size, double[::1] errors,
    index_t[::1] updated, double step, double reach,
):
    cdef index_t n = kernel.shape[0], old = size, i, j, best
    cdef Rows values = Rows(&kernel[0, 0], NULL, NULL, NULL, kernel.shape[1], 0)
    cdef double own, nearest
    with nogil:
        for i in range(n):
            own, values.values, values.n_features = norms[old + i], &kernel[i, 0], size
            errors[i] -= row_dot(&values, 0, 0, &coef[0])
            best = nearest_centre(&kernel[i, 0], &norms[0], size, &nearest)
            if size < coef.shape[0] and own != 0 and not own + nearest <= reach:
                best, norms[size] = size, own
                for j in range(i + 1, n):
                    kernel[j, size] = kernel[j, old + i]
                size += 1
            updated[i] = best
            if best >= 0:
                coef[best] += step * errors[i] / max(fabs(own), fabs(norms[best]))
    return size


cdef index_t nearest_centre(
    const real* values, const double* norms, index_t n, double* least
) noexcept nogil:
    """The first j with the least norms[j] - 2 values[j], or -1. Most runs hold no better one."""
    cdef index_t best = -1, first, j, better
    cdef double record = INFINITY
    for first in range(ceil_div(n, NEAREST_RUN)):
        first, better = first * NEAREST_RUN, 0
        for j in range(first, min(first + NEAREST_RUN, n)):
            better += norms[j] - 2 * values[j] < record
        for j in range(first, min(first + NEAREST_RUN, n) if better else 0):
            if norms[j] - 2 * values[j] < record:
                best, record = j, norms[j] - 2 * values[j]
    least[0] = record
    return best
