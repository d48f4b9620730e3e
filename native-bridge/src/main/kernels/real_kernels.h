// The kernels over `real`. kernels.h includes this once for each precision.

#include "adasum_kernels.h"
#include "bound_kernels.h"
#include "half_kernels.h"
#include "linear_kernels.h"
#include "loss_kernels.h"
#include "orthant_kernels.h"
#include "perceptron_kernels.h"
#include "selection_kernels.h"
#include "sparse_kernels.h"
#include "step_kernels.h"
#include "tensor_kernels.h"
