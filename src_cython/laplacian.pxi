# An approximate Cholesky factor of a graph's Laplacian, after Kyng and Sachdeva (2016). Eliminating
# a node would join all of its neighbours. A random tree with the same expected weights joins them
# instead, so the factor stays about as sparse as the graph.

cimport cython
from libc.stdint cimport int32_t, uint64_t
from libc.stdlib cimport free, qsort, realloc

cdef double LEAST_LINK = 1e-11  # of a node's whole weight: a weaker link would magnify rounding

cdef struct Link:
    double weight
    int32_t node
    int32_t next  # in the list of the edge's earlier node; −1 at the end


cdef int lighter(const void* a, const void* b) noexcept nogil:
    cdef Link first = (<const Link*>a)[0], second = (<const Link*>b)[0]
    if first.weight == second.weight:
        return first.node - second.node
    return -1 if first.weight < second.weight else 1


@cython.final
@cython.internal
cdef class Laplacian:
    """Of the graph in which each row joins its group to its level. The groups are eliminated first
    and forgotten, so this solves their Schur complement.
    """

    cdef Arena arena
    cdef Py_ssize_t size, room
    cdef const int32_t* levels  # in the order of their elimination
    cdef int32_t* ranks  # the inverse of that
    cdef Link* edges
    cdef Link* near  # the neighbours of the node at hand
    cdef double* heavier  # the weight from each of those on
    cdef int32_t* heads
    cdef int32_t* places  # in `near`, or −1
    cdef int32_t spare  # a list of the edges that are not in use
    cdef Link* factor
    cdef Py_ssize_t* ends
    cdef double* inverse
    cdef uint64_t state
    cdef object owner

    def __init__(self, const int32_t[::1] levels, Py_ssize_t n_rows):
        cdef Py_ssize_t k, size = levels.shape[0]
        self.arena, self.size, self.levels, self.owner = Arena(), size, &levels[0], levels
        self.edges = <Link*>self.arena.doubles(2 * n_rows)
        self.near = <Link*>self.arena.doubles(2 * size)
        self.heavier, self.inverse = self.arena.doubles(size + 1), self.arena.doubles(size)
        self.ends = <Py_ssize_t*>self.arena.doubles(size + 1)
        self.ranks = <int32_t*>self.arena.doubles(2 * size)
        self.heads, self.places = self.ranks + size, self.ranks + 2 * size
        for k in range(size):
            self.ranks[levels[k]] = k

    def __dealloc__(self):
        free(self.factor)

    cdef void begin(self, Py_ssize_t n_rows) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.size):
            self.heads[k] = self.places[k] = -1
        for k in range(n_rows):
            self.edges[k].next = k - 1
        self.spare, self.state = n_rows - 1, 1

    cdef inline Py_ssize_t meet(self, Py_ssize_t count, int32_t node, double weight) noexcept nogil:
        """Adds an edge of the node at hand, which has so many neighbours until now."""
        if not weight > 0:
            return count
        if self.places[node] >= 0:
            self.near[self.places[node]].weight += weight
            return count
        self.places[node], self.near[count] = count, Link(weight, node, -1)
        return count + 1

    cdef double join(self, Py_ssize_t count) noexcept nogil:
        """Joins each neighbour to a heavier one. Returns their whole weight."""
        cdef Py_ssize_t i, low, high
        cdef int32_t edge, first
        cdef double drawn
        if count > 1:
            qsort(self.near, count, sizeof(Link), lighter)
        self.heavier[count] = 0
        for i in range(count - 1, -1, -1):
            self.heavier[i] = self.heavier[i + 1] + self.near[i].weight
            self.places[self.near[i].node] = -1
        for i in range(count - 1):
            self.state = self.state * 6364136223846793005ULL + 1442695040888963407ULL
            drawn, low, high = (self.state >> 11) * 2.0 ** -53 * self.heavier[i + 1], i + 1, count
            while high - low > 1:
                if self.heavier[(low + high) // 2] > drawn:
                    low = (low + high) // 2
                else:
                    high = (low + high) // 2
            edge, first = self.spare, min(self.near[i].node, self.near[low].node)
            self.spare = self.edges[edge].next
            self.edges[edge] = Link(
                self.near[i].weight * (self.heavier[i + 1] / self.heavier[0]),
                max(self.near[i].node, self.near[low].node),
                self.heads[first],
            )
            self.heads[first] = edge
        return self.heavier[0]

    cdef int finish(self, const double* totals) except -1 nogil:
        """Eliminates the levels, whose rows have these weights."""
        cdef Py_ssize_t k, i, count
        cdef int32_t edge
        cdef double pivot
        cdef Link* grown
        cdef Watch watch = Watch(0, 0)
        self.ends[0] = 0
        for k in range(self.size):
            count = 0
            while self.heads[k] >= 0:
                edge = self.heads[k]
                count = self.meet(count, self.edges[edge].node, self.edges[edge].weight)
                self.heads[k], self.edges[edge].next = self.edges[edge].next, self.spare
                self.spare = edge
            pivot = self.join(count)
            self.inverse[k] = 1 / (pivot + LEAST_LINK * totals[self.levels[k]]) if count else 0
            self.ends[k + 1] = self.ends[k] + count
            if self.ends[k + 1] > self.room:
                grown = <Link*>realloc(self.factor, 2 * self.ends[k + 1] * sizeof(Link))
                if grown == NULL:
                    raise MemoryError("fastgd could not allocate a factor for the absorbed levels")
                self.factor, self.room = grown, 2 * self.ends[k + 1]
            for i in range(count):
                self.factor[self.ends[k] + i] = Link(
                    self.near[i].weight / pivot, self.levels[self.near[i].node], -1
                )
            look_for_signals(&watch, 100 * count)
        return 0

    cdef void solve(self, double* x) noexcept nogil:
        """In place, for a vector of right sides at each level."""
        cdef Py_ssize_t k, i
        cdef double* other
        cdef vd own
        for k in range(self.size):
            own = load(x + LANES * <Py_ssize_t>self.levels[k])
            for i in range(self.ends[k], self.ends[k + 1]):
                other = x + LANES * <Py_ssize_t>self.factor[i].node
                store(other, load(other) + splat(self.factor[i].weight) * own)
        for k in range(self.size - 1, -1, -1):
            own = load(x + LANES * <Py_ssize_t>self.levels[k]) * splat(self.inverse[k])
            for i in range(self.ends[k], self.ends[k + 1]):
                other = x + LANES * <Py_ssize_t>self.factor[i].node
                own += splat(self.factor[i].weight) * load(other)
            store(x + LANES * <Py_ssize_t>self.levels[k], own)
