# Every kernel, lowest layer first. One stub for each instruction set includes this file.

include "simd.pxi"
include "runtime.pxi"
include "vector_math.pxi"
include "lines.pxi"
include "gram.pxi"
include "cholesky.pxi"

include "layouts/layout.pxi"
include "layouts/dense.pxi"
include "layouts/sparse.pxi"
include "layouts/sparse_structure.pxi"
include "layouts/table.pxi"

include "losses/loss.pxi"
include "losses/logistic.pxi"
include "losses/multinomial.pxi"
include "losses/squared.pxi"
include "losses/poisson.pxi"
include "losses/piecewise.pxi"
include "losses/absolute.pxi"

include "penalties/penalty.pxi"
include "penalties/elastic_net.pxi"

include "sweep.pxi"
include "first_order.pxi"
include "second_order.pxi"

include "certificate/rounding.pxi"
include "certificate/dual_point.pxi"
include "certificate/dual_step.pxi"

include "solvers/oracle.pxi"
include "solvers/stepper.pxi"
include "solvers/log.pxi"
include "solvers/descent.pxi"
include "solvers/accelerated.pxi"
include "solvers/sgd.pxi"
include "solvers/quadratic.pxi"
include "solvers/newton.pxi"
include "solvers/path.pxi"
include "solvers/lbfgs.pxi"
