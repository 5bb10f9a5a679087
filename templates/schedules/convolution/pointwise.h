// A 1x1 convolution with no stride, padding or groups is a matrix product over the pixels of the whole batch.
#ifndef UK_CONVOLUTION_POINTWISE_H
#define UK_CONVOLUTION_POINTWISE_H

#include "schedules/product.h"

UK_INTERNAL uk_convolution_algorithm uk_get_pointwise_algorithm(void);

#endif
