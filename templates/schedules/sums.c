#include "schedules/sums.h"

#include "quantization.h"
#include "schedules/pixels.h"

#define NARROW_BLOCK 256
#define SUMS_BYTES (UK_CHANNEL_BLOCK * 4)

// Halves the row count until a kernel accepts it.
static void choose_sum_kernel(uk_operator* op, uk_sum_plan* plan, size_t rows, size_t channels, size_t stride) {
  uk_reduction_arguments arguments = {.rows = smaller(rows, INT32_MAX), .channels = channels, .input_stride = stride};
  while (!(plan->sum = uk_choose_kernel(op, UK_SUM_KERNEL, &arguments)).kernel && arguments.rows > 1) arguments.rows = divide_up(arguments.rows, 2);
  plan->max_row_count = arguments.rows, plan->skips_gaps = arguments.skips_gaps;
  plan->sum.scratch_bytes += SUMS_BYTES + plan->packs * UK_PACKED_BYTES;
}

uk_sum_plan uk_plan_sums(uk_operator* op, const uk_format* format, size_t rows, size_t channels, size_t stride) {
  uk_sum_plan plan = {.format = *format};
  if (format->datatype == UK_F16 && !(plan.narrow = uk_choose_kernel(op, UK_NARROW_KERNEL, &(uk_narrow_arguments){.count = 1})).kernel) return plan;
  const size_t element_bytes = op->variant->element_bytes[0], pixel_bytes = channels * element_bytes;
  choose_sum_kernel(op, &plan, rows, channels, stride);
  plan.packs = !plan.skips_gaps && uk_should_pack(channels, element_bytes, stride, uk_count_sum_lanes(element_bytes));
  if (plan.packs) choose_sum_kernel(op, &plan, smaller(rows, UK_PACKED_BYTES / pixel_bytes), channels, pixel_bytes);
  return plan;
}

void uk_add_rows(const uk_operator* op, const uk_sum_plan* plan, size_t rows, size_t channels, const char* input, size_t stride,
                 double* totals, void* scratch) {
  char* packed = (char*) scratch + SUMS_BYTES;
  const size_t kernel_stride = plan->packs ? channels * op->variant->element_bytes[0] : stride;
  for (size_t row = 0; row < rows; row += plan->max_row_count) {
    const size_t row_count = smaller(plan->max_row_count, rows - row);
    if (plan->packs) uk_copy_pixels(row_count, kernel_stride, packed, kernel_stride, input + row * stride, stride);
    const uk_reduction_arguments block = {row_count, channels, plan->packs ? packed : input + row * stride, kernel_stride, scratch, 0};
    uk_call_kernel(op, UK_SUM_KERNEL, &plan->sum, &block, packed + plan->packs * UK_PACKED_BYTES);
    if (uk_is_quantized(plan->format.datatype)) {
      for (size_t c = 0; c < channels; c++) totals[c] += ((const int32_t*) scratch)[c];
    } else {
      for (size_t c = 0; c < channels; c++) totals[c] += (double) ((const float*) scratch)[c];
    }
  }
}

static float clamp_value(float value, float low, float high) { return value < low ? low : value > high ? high : value; }

void uk_write_averages(const uk_operator* op, const uk_sum_plan* plan, size_t channels, const double* totals, double tap_count,
                       double divisor, char* output) {
  const uk_format format = plan->format;
  if (uk_is_quantized(format.datatype)) {
    // The kernels' formula, one element at a time.
    const float multiplier = compute_quantized_multiplier(format.input.scale, format.output.scale, divisor);
    const float zero_point = (float) format.output.zero_point;
    for (size_t c = 0; c < channels; c++) {
      const float product = (float) (totals[c] - tap_count * format.input.zero_point) * multiplier;
      const float rounded = clamp_value(product, format.min - zero_point, format.max - zero_point) + (ROUNDING_OFFSET + zero_point);
      ((uint8_t*) output)[c] = (uint8_t) (int32_t) rounded;
    }
    return;
  }
  const double reciprocal = 1 / divisor;
  for (size_t first = 0; first < channels; first += NARROW_BLOCK) {
    const size_t count = smaller(NARROW_BLOCK, channels - first);
    float unrounded[NARROW_BLOCK];
    float* means = plan->narrow.kernel ? unrounded : (float*) (void*) output + first;
    for (size_t c = 0; c < count; c++) means[c] = clamp_value((float) (totals[first + c] * reciprocal), format.min, format.max);
    if (plan->narrow.kernel) uk_call_kernel(op, UK_NARROW_KERNEL, &plan->narrow, &(uk_narrow_arguments){count, means, output + 2 * first}, NULL);
  }
}
