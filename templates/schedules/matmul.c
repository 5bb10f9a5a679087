#include "schedules/matmul.h"

enum { A, B, OUTPUT };

// Packed columns that stay in the L2 cache while the rows are multiplied.
#define BLOCK_BYTES (192 << 10)
// Unpacked elements that stay in the L1 cache likewise.
#define UNPACKED_BLOCK_ELEMENTS 6144
#define ROW_TILES_PER_BLOCK 8
// A multiple of the columns of every unpacked tile for several rows.
#define COLUMN_GROUP 64
// Packing reads this many rows for one panel after another, so that each row is read in order.
#define PACKED_DEPTH_STEP 16
// More transposed columns than the L1 cache has ways may evict one another.
#define STAGED_COLUMN_STEP 8

static void copy_matrix(const uk_matmul_operator* op, size_t rows, size_t columns, uk_matrix source, uk_matrix destination) {
  uk_copy_matrix(&op->base, UK_TRANSPOSE_KERNEL, &op->transpose_choice, rows, columns, sizeof(float), source, destination);
}

// A panel is a row of biases, then [depth, column_tile]. Padding is zero, since subnormal garbage would be slow.
static void pack_columns(const uk_matmul_operator* op, char* source, size_t columns, char* packed) {
  const size_t depth_stride = op->depth.strides[op->right], column_stride = op->columns.strides[op->right];
  const size_t row_bytes = op->column_tile * sizeof(float), step = depth_stride > column_stride ? PACKED_DEPTH_STEP : op->depth.size;
  for (size_t k = 0; k < op->depth.size; k += step) {
    char* panel = packed;
    for (size_t column = 0; column < columns; column += op->column_tile, panel += op->panel_bytes) {
      if (k == 0) uk_fill_bytes(panel, 0, columns - column < op->column_tile ? op->panel_bytes : row_bytes);
      copy_matrix(op, smaller(step, op->depth.size - k), smaller(op->column_tile, columns - column),
                  (uk_matrix){source + k * depth_stride + column * column_stride, depth_stride, column_stride},
                  (uk_matrix){panel + (1 + k) * row_bytes, row_bytes, sizeof(float)});
    }
  }
}

static void multiply_rows(const uk_matmul_operator* op, uk_matmul_arguments block) {
  const size_t remainder = block.rows % op->row_tile;
  if ((block.rows -= remainder) != 0) uk_call_kernel(&op->base, op->role, &op->base.plan.choice, &block, NULL);
  if (remainder == 0) return;
  block.a = (const char*) block.a + block.rows * block.a_stride, block.c = (char*) block.c + block.rows * block.c_stride;
  block.rows = remainder;
  uk_call_kernel(&op->base, op->role, &op->remainder_choice, &block, NULL);
}

static bool is_dense(const uk_loop* loop, size_t tensor) { return loop->size == 1 || loop->strides[tensor] == sizeof(float); }

static void multiply_unpacked(const uk_matmul_operator* op, uk_matmul_arguments block, char* right, char* scratch) {
  const size_t depth_stride = op->depth.strides[op->right], column_stride = op->columns.strides[op->right];
  for (size_t k = 0; k < op->depth.size; k += op->block_depth, block.a = (const float*) block.a + block.depth) {
    block.depth = smaller(op->block_depth, op->depth.size - k), block.accumulates = k != 0;
    block.b = right + k * depth_stride, block.b_stride = depth_stride;
    if (!is_dense(&op->columns, op->right)) {
      block.b = scratch, block.b_stride = op->block_columns * sizeof(float);
      for (size_t column = 0; column < block.columns; column += STAGED_COLUMN_STEP) {
        copy_matrix(op, block.depth, smaller(STAGED_COLUMN_STEP, block.columns - column),
                    (uk_matrix){right + k * depth_stride + column * column_stride, depth_stride, column_stride},
                    (uk_matrix){scratch + column * sizeof(float), block.b_stride, sizeof(float)});
      }
    }
    multiply_rows(op, block);
  }
}

static void multiply_blocks(const uk_operator* base, const uk_buffers* buffers, size_t first, size_t end, void* scratch) {
  const uk_matmul_operator* op = (const uk_matmul_operator*) base;
  uk_loop_iterator iterator;
  const char* packed_source = NULL;
  size_t packed_columns = 0;
  uk_start_iterator(&op->nest, first, &iterator);
  for (size_t task = first; task < end; task++, uk_advance_iterator(&op->nest, &iterator)) {
    const size_t columns = smaller(op->columns.size - iterator.indices[op->nest.count - 2] * op->block_columns, op->block_columns);
    const size_t rows = smaller(op->rows.size - iterator.indices[op->nest.count - 1] * op->block_rows, op->block_rows);
    char* right = (char*) buffers->tensors[op->right] + iterator.offsets[op->right];
    if (op->role == UK_PACKED_KERNEL && (right != packed_source || columns > packed_columns)) pack_columns(op, right, columns, scratch);
    packed_source = right, packed_columns = columns;

    uk_matrix left = {(char*) buffers->tensors[op->left] + iterator.offsets[op->left], op->rows.strides[op->left], op->depth.strides[op->left]};
    if (op->staged_left_offset) {
      const uk_matrix staged = {(char*) scratch + op->staged_left_offset, op->depth.size * sizeof(float), sizeof(float)};
      copy_matrix(op, rows, op->depth.size, left, staged);
      left = staged;
    }
    const uk_matrix output = {(char*) buffers->tensors[OUTPUT] + iterator.offsets[OUTPUT], op->rows.strides[OUTPUT], op->columns.strides[OUTPUT]};
    const uk_matrix product = op->staged_output_offset ? (uk_matrix){(char*) scratch + op->staged_output_offset, columns * sizeof(float), sizeof(float)} : output;
    const uk_matmul_arguments block = {rows, columns, op->depth.size, left.data, left.row_stride, right, scratch,
                                       op->columns.strides[op->right], product.data, .c_stride = product.row_stride};
    if (op->role == UK_MAIN_KERNEL) multiply_unpacked(op, block, right, scratch);
    else multiply_rows(op, block);
    if (op->staged_output_offset) copy_matrix(op, rows, columns, product, output);
  }
}

// The loop over an axis of two tensors, counted from their last.
static bool read_matrix_loop(const uk_tensor* tensors, size_t first, size_t first_axis, size_t second, size_t second_axis, uk_loop* loop) {
  first_axis = tensors[first].rank - 1 - first_axis, second_axis = tensors[second].rank - 1 - second_axis;
  *loop = (uk_loop){.size = tensors[first].shape[first_axis]};
  if (loop->size > 1) loop->strides[first] = tensors[first].strides[first_axis], loop->strides[second] = tensors[second].strides[second_axis];
  return loop->size == tensors[second].shape[second_axis];
}

// Matrices that share their right operand are more rows of one product.
static void merge_batch_into_rows(uk_matmul_operator* op) {
  if (op->nest.count == 0) return;
  uk_loop_nest pair = {op->nest.tensor_count, 2, {op->nest.loops[op->nest.count - 1], op->rows}};
  if (pair.loops[0].strides[op->right] != 0) return;
  uk_simplify_loops(&pair, OUTPUT);
  if (pair.count == 1) op->rows = pair.loops[0], op->nest.count--;
}

static uk_matmul_arguments choose_for_rows(uk_matmul_operator* op, size_t rows, uk_kernel_choice* choice) {
  const size_t row_bytes = op->columns.size * sizeof(float);
  uk_matmul_arguments chosen = {rows, op->columns.size, op->depth.size, .a_stride = op->depth.size * sizeof(float), .b_stride = row_bytes, .c_stride = row_bytes};
  *choice = uk_choose_kernel(&op->base, op->role, &chosen);
  return chosen;
}

// False if there is no kernel.
static bool choose_kernels(uk_matmul_operator* op, uk_kernel_role role) {
  op->role = role;
  const uk_matmul_arguments chosen = choose_for_rows(op, op->rows.size, &op->base.plan.choice);
  if (op->base.plan.choice.kernel == NULL) return false;
  op->row_tile = chosen.row_tile, op->column_tile = chosen.column_tile;
  const uk_matmul_arguments remainder = choose_for_rows(op, larger(1, op->rows.size % op->row_tile), &op->remainder_choice);
  if (op->remainder_choice.kernel == NULL || remainder.column_tile != chosen.column_tile) op->remainder_choice = op->base.plan.choice;
  return true;
}

// These return the bytes of scratch that the right operand takes.
static size_t plan_packed_blocks(uk_matmul_operator* op) {
  op->panel_bytes = (1 + op->depth.size) * op->column_tile * sizeof(float);
  const size_t panel_count = divide_up(op->columns.size, op->column_tile), max_panels = larger(2, BLOCK_BYTES / op->panel_bytes);
  const size_t block_panels = smaller(panel_count, round_up(divide_up(panel_count, divide_up(panel_count, max_panels)), 2));
  op->block_columns = block_panels * op->column_tile;
  return block_panels * op->panel_bytes;
}

// A block follows the contiguous axis of the right operand. One tile of rows is bound by reading it, and takes the longest runs.
static size_t plan_unpacked_blocks(uk_matmul_operator* op) {
  const bool is_staged = !is_dense(&op->columns, op->right);
  const size_t max_columns = (is_staged ? 1 : op->rows.size <= op->row_tile ? 12 : 3) * COLUMN_GROUP;
  op->block_columns = smaller(op->columns.size, round_up(divide_up(op->columns.size, divide_up(op->columns.size, max_columns)), COLUMN_GROUP));
  op->block_depth = round_up(divide_up(op->depth.size, divide_up(op->depth.size, UNPACKED_BLOCK_ELEMENTS / op->block_columns)), 8);
  return is_staged ? op->block_depth * op->block_columns * sizeof(float) : 0;
}

bool uk_plan_matmul(uk_matmul_operator* op) {
  const uk_tensor* tensors = uk_get_tensors(&op->base);
  uk_plan* plan = &op->base.plan;
  if (!uk_broadcast_tensors(&op->base, 2, 1 << OUTPUT, &op->nest) || !read_matrix_loop(tensors, A, 1, OUTPUT, 1, &op->rows) ||
      !read_matrix_loop(tensors, B, 0, OUTPUT, 0, &op->columns) || !read_matrix_loop(tensors, A, 0, B, 1, &op->depth) ||
      op->depth.size > PTRDIFF_MAX >> 12) {
    return false;
  }
  uk_simplify_loops(&op->nest, OUTPUT);
  op->left = A, op->right = B;
  merge_batch_into_rows(op);
  // Few columns would leave most lanes idle. Each sum has the same terms in the same order either way.
  if (op->columns.size <= 4 && op->rows.size > 4 * op->columns.size) {
    const uk_loop rows = op->rows;
    op->rows = op->columns, op->columns = rows, op->left = B, op->right = A;
  }
  op->transpose_choice = uk_choose_transpose(&op->base, UK_TRANSPOSE_KERNEL, COLUMN_GROUP, op->depth.size);
  if (op->transpose_choice.kernel == NULL || !choose_kernels(op, UK_MAIN_KERNEL)) return true;
  // Packing pays when a second block of rows reads the result, unless the operand is in the L1 cache as it is.
  const bool is_small = is_dense(&op->columns, op->right) && (double) op->depth.size * (double) op->depth.strides[op->right] <= 6 * UNPACKED_BLOCK_ELEMENTS;
  if (op->rows.size > ROW_TILES_PER_BLOCK * op->row_tile && !is_small && !choose_kernels(op, UK_PACKED_KERNEL)) return true;
  const bool is_transposed = !is_dense(&op->columns, op->right) && is_dense(&op->depth, op->right);
  if (is_transposed && op->rows.size <= 2 && !choose_kernels(op, UK_TRANSPOSED_KERNEL)) choose_kernels(op, UK_MAIN_KERNEL);
  op->block_rows = smaller(op->rows.size, ROW_TILES_PER_BLOCK * op->row_tile);

  size_t bytes = round_up(1 + (op->role == UK_PACKED_KERNEL ? plan_packed_blocks(op) : plan_unpacked_blocks(op)), UK_ALIGNMENT);
  op->staged_left_offset = is_dense(&op->depth, op->left) ? 0 : bytes;
  if (op->staged_left_offset) bytes += round_up(op->block_rows * op->depth.size * sizeof(float), UK_ALIGNMENT);
  op->staged_output_offset = is_dense(&op->columns, OUTPUT) ? 0 : bytes;
  if (op->staged_output_offset) bytes += op->block_rows * op->block_columns * sizeof(float);
  plan->scratch_bytes = bytes;
  // Two rows take about as long as reading the right operand.
  plan->cost = (double) uk_count_iterations(&op->nest) * (double) op->columns.size * (double) op->depth.size * sizeof(float) * ((double) op->rows.size + 1) / 2;
  uk_append_block_loop(&op->nest, &op->columns, op->block_columns);
  uk_append_block_loop(&op->nest, &op->rows, op->block_rows);
  plan->task_count = uk_count_iterations(&op->nest);
  plan->run_tasks = multiply_blocks;
  return true;
}
