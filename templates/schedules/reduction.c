// One kernel call averages one block of one image's channels, unless it has too many rows for a kernel,
// or there are too few such blocks for the threads. Then blocks of rows are summed through doubles.
#include "schedules/reduction.h"

// With fewer rows, packing narrow pixels saves less than the sums through doubles cost.
#define MIN_PACKED_ROWS 64
// Row blocks are at least this large, so combining them costs little.
#define MIN_BLOCK_ROWS 512
#define MIN_BLOCK_BYTES (384 << 10)
// Beyond this many bytes of totals there are enough channel blocks, and one task sums all row blocks of each.
#define MAX_SHARED_BYTES (512 << 10)

static inline uk_reduction_arguments get_channel_block(const uk_reduction_operator* op, const uk_buffers* buffers, size_t index) {
  const size_t image = op->channel_block_count == 1 ? index : index / op->channel_block_count;
  const size_t channel = (index - image * op->channel_block_count) * UK_CHANNEL_BLOCK, offset = channel * op->base.variant->element_bytes[0];
  return (uk_reduction_arguments){op->rows, smaller(UK_CHANNEL_BLOCK, op->channels - channel),
                                  (char*) buffers->tensors[0] + image * op->rows * op->input_stride + offset, op->input_stride,
                                  (char*) buffers->tensors[1] + image * op->output_stride + offset, 0};
}

static void average_channel_blocks(const uk_operator* base, const uk_buffers* buffers, size_t first, size_t end, void* scratch) {
  for (size_t task = first; task < end; task++) {
    const uk_reduction_arguments block = get_channel_block((const uk_reduction_operator*) base, buffers, task);
    uk_call_kernel(base, UK_MAIN_KERNEL, &base->plan.choice, &block, scratch);
  }
}

// Padded to whole cache lines.
static size_t count_totals(const uk_reduction_operator* op) { return round_up(smaller(UK_CHANNEL_BLOCK, op->channels), 8); }

static void sum_row_block(const uk_reduction_operator* op, uk_reduction_arguments block, size_t index, double* totals, void* scratch) {
  const size_t row = index * op->block_rows;
  uk_fill_bytes(totals, 0, block.channels * sizeof(double));
  uk_add_rows(&op->base, &op->sums, smaller(op->block_rows, op->rows - row), block.channels,
              (const char*) block.input + row * op->input_stride, op->input_stride, totals, scratch);
}

// Adds the row blocks in order. Their totals are in `shared_totals`, or if that is null are computed here.
static void average_row_blocks(const uk_reduction_operator* op, uk_reduction_arguments block, const double* shared_totals, double* totals) {
  double *block_totals = totals + count_totals(op), *scratch = block_totals + count_totals(op);
  uk_fill_bytes(totals, 0, block.channels * sizeof(double));
  for (size_t index = 0; index < op->row_block_count; index++) {
    if (shared_totals == NULL) sum_row_block(op, block, index, block_totals, scratch);
    const double* addends = shared_totals ? shared_totals + index * count_totals(op) : block_totals;
    for (size_t c = 0; c < block.channels; c++) totals[c] += addends[c];
  }
  uk_write_averages(&op->base, &op->sums, block.channels, totals, (double) op->rows, (double) op->rows, block.output);
}

static void sum_channel_blocks(const uk_operator* base, const uk_buffers* buffers, size_t first, size_t end, void* scratch) {
  const uk_reduction_operator* op = (const uk_reduction_operator*) base;
  for (size_t task = first; task < end; task++) average_row_blocks(op, get_channel_block(op, buffers, task), NULL, scratch);
}

static void sum_row_blocks(const uk_operator* base, const uk_buffers* buffers, size_t first, size_t end, void* scratch) {
  const uk_reduction_operator* op = (const uk_reduction_operator*) base;
  for (size_t task = first; task < end; task++) {
    sum_row_block(op, get_channel_block(op, buffers, task / op->row_block_count), task % op->row_block_count,
                  (double*) (void*) buffers->shared + task * count_totals(op), scratch);
  }
}

static void combine_row_blocks(const uk_operator* base, const uk_buffers* buffers) {
  const uk_reduction_operator* op = (const uk_reduction_operator*) base;
  for (size_t task = 0; task < base->plan.task_count; task += op->row_block_count) {
    average_row_blocks(op, get_channel_block(op, buffers, task / op->row_block_count),
                       (double*) (void*) buffers->shared + task * count_totals(op), (void*) (buffers->shared + base->plan.shared_bytes));
  }
}

void uk_plan_reduction(uk_reduction_operator* op, const uk_format* format) {
  const uk_tensor *input = uk_get_tensors(&op->base), *output = input + 1;
  uk_plan* plan = &op->base.plan;
  op->rows = input->shape[1], op->channels = input->shape[2];
  op->input_stride = input->strides[1], op->output_stride = output->strides[0];
  op->channel_block_count = divide_up(op->channels, UK_CHANNEL_BLOCK);
  const size_t element_bytes = input->strides[2], channels = smaller(UK_CHANNEL_BLOCK, op->channels);
  // Row blocks decide the rounding, so they do not depend on the batch size. A multiple of 64 rows keeps
  // each as aligned as the first.
  const size_t max_block_count = smaller(op->rows / MIN_BLOCK_ROWS, op->rows * channels * element_bytes / MIN_BLOCK_BYTES);
  op->block_rows = round_up(divide_up(op->rows, larger(1, smaller(max_block_count, UK_TARGET_TASK_COUNT / op->channel_block_count))), 64);
  op->row_block_count = divide_up(op->rows, op->block_rows);
  plan->task_count = input->shape[0] * op->channel_block_count;
  plan->cost = (double) (input->shape[0] * op->rows * op->channels * element_bytes);

  op->sums = uk_plan_sums(&op->base, format, smaller(op->block_rows, op->rows), channels, op->input_stride);
  const bool has_narrow_pixels = op->input_stride != op->channels * element_bytes && (op->sums.packs || op->sums.skips_gaps);
  if (op->row_block_count == 1 && !(has_narrow_pixels && op->rows >= MIN_PACKED_ROWS)) {
    plan->choice = uk_choose_kernel(&op->base, UK_MAIN_KERNEL, &(uk_reduction_arguments){op->rows, channels, NULL, op->input_stride, NULL, 0});
    plan->run_tasks = average_channel_blocks;
    if (plan->choice.kernel != NULL) return;
  }
  plan->choice = op->sums.sum, plan->run_tasks = sum_channel_blocks, plan->scratch_bytes = 2 * count_totals(op) * sizeof(double);
  if (op->row_block_count > 1 && plan->task_count * op->row_block_count * count_totals(op) * sizeof(double) <= MAX_SHARED_BYTES) {
    plan->task_count *= op->row_block_count, plan->run_tasks = sum_row_blocks, plan->combine_results = combine_row_blocks;
    plan->shared_bytes = plan->task_count * count_totals(op) * sizeof(double);
  }
}
