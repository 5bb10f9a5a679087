#include "schedules/block_gemm.h"

#include "block_quantization.h"

// Quantized rows stay in the L2 cache while the weights stream past them.
#define ROW_BLOCK_BYTES (192 << 10)
#define MAX_BLOCK_ROWS 64
// Weights that stay in the L2 cache between the whole row tiles and the remaining rows.
#define CHUNK_BYTES (128 << 10)
// Kernels for few rows read up to this many panels at once.
#define PANEL_GROUP 4
// Each claim of tasks quantizes its rows again, which takes as long as multiplying them by about 20 columns.
#define MIN_BLOCK_COLUMNS 128
#define TASKS_PER_THREAD 4

static char* get_packed_weights(const uk_block_gemm_operator* op) { return (char*) op->base.constants + UK_ALIGNMENT; }

static inline void multiply_rows(const uk_block_gemm_operator* op, const uk_kernel_choice* choice, const uk_buffers* buffers,
                                 const char* quantized, size_t row, size_t end_row, size_t column, size_t end_column) {
  if (row == end_row) return;
  const uk_tensor* tensors = uk_get_tensors(&op->base);
  const bool has_residual = buffers->tensors[2] != NULL;
  // A kernel's residual is never null.
  const size_t residual_index = has_residual ? 2 : 1;
  const size_t output_stride = tensors[1].strides[0], residual_stride = tensors[residual_index].strides[0];
  const uk_block_gemm_arguments block = {
      end_row - row, end_column - column, op->packing.block_count, op->packing.scale_bytes,
      quantized, get_packed_weights(op) + column * op->column_bytes,
      has_residual, (char*) buffers->tensors[residual_index] + row * residual_stride + column * sizeof(float), residual_stride,
      (char*) buffers->tensors[1] + row * output_stride + column * sizeof(float), .c_stride = output_stride};
  uk_call_kernel(&op->base, UK_MAIN_KERNEL, choice, &block, NULL);
}

static void multiply_blocks(const uk_operator* base, const uk_buffers* buffers, size_t first, size_t end, void* scratch) {
  const uk_block_gemm_operator* op = (const uk_block_gemm_operator*) base;
  const size_t input_stride = uk_get_tensors(base)[0].strides[0];
  for (size_t task = first; task < end;) {
    const size_t row = task / op->column_block_count * op->block_rows, column_block = task % op->column_block_count;
    const size_t end_tiled_row = smaller(row + op->block_rows, op->tiled_rows);
    const size_t end_row = end_tiled_row == op->tiled_rows ? op->rows : end_tiled_row;
    const uk_block_quantize_arguments activations = {
        end_row - row, op->depth, (char*) buffers->tensors[0] + row * input_stride, input_stride, op->packing.a_bytes, op->packing.value_offset, scratch};
    uk_call_kernel(base, UK_QUANTIZE_KERNEL, &op->quantize_choice, &activations, NULL);

    const size_t task_count = smaller(end - task, op->column_block_count - column_block);
    const size_t end_column = smaller((column_block + task_count) * op->block_columns, op->packing.columns);
    const size_t chunk_columns =
        end_row == end_tiled_row ? op->packing.columns : round_up(divide_up(CHUNK_BYTES, op->column_bytes), PANEL_GROUP * op->packing.column_tile);
    const char* remainder = (char*) scratch + (end_tiled_row - row) * op->quantized_row_bytes;
    for (size_t column = column_block * op->block_columns; column < end_column; column += chunk_columns) {
      const size_t end_chunk = smaller(column + chunk_columns, end_column);
      multiply_rows(op, &base->plan.choice, buffers, scratch, row, end_tiled_row, column, end_chunk);
      multiply_rows(op, &op->remainder_choice, buffers, remainder, end_tiled_row, end_row, column, end_chunk);
    }
    task += task_count;
  }
}

static float read_float(const char* address) {
  float value;
  uk_copy_bytes(&value, address, sizeof(value));
  return value;
}

// No operand is subnormal, so this holds when subnormals are flushed.
static float read_finite_half(const char* address) {
  uint16_t half;
  uk_copy_bytes(&half, address, sizeof(half));
  const uint32_t exponent = half >> 10 & 31u, fraction = half & 1023u;
  const float magnitude = (exponent ? (float) (1024 + fraction) * (float) (1u << (exponent - 1)) : (float) fraction) * 0x1p-24f;
  return half >> 15 ? -magnitude : magnitude;
}

// Writes the values, then the scales.
static void unpack_weights(const uk_operator* base, void* weights) {
  const uk_block_gemm_operator* op = (const uk_block_gemm_operator*) base;
  const size_t panel = op->packing.column_tile, group = op->packing.depth_tile, bits = op->packing.value_bits;
  const size_t scale_bytes = op->packing.scale_bytes, word_bytes = count_word_bytes(group), word_value_count = 8 * word_bytes / bits;
  size_t byte_offsets[UK_BLOCK_SIZE], shifts[UK_BLOCK_SIZE];
  for (size_t i = 0; i < UK_BLOCK_SIZE; i++) {
    const size_t shift = get_value_shift(i % word_value_count, bits, group);
    byte_offsets[i] = i / word_value_count * panel * word_bytes + shift / 8, shifts[i] = shift % 8;
  }
  uint8_t *values = weights, *scales = values + op->packing.columns * op->depth;
  for (size_t column = 0; column < op->packing.columns; column++) {
    const size_t n = column % panel;
    const char* header = get_packed_weights(op) + (column - n) * op->column_bytes;
    const char* block = header + panel * count_header_bytes(scale_bytes);
    for (size_t k = 0; k < op->depth; k += UK_BLOCK_SIZE, block += panel * (count_value_bytes(bits) + scale_bytes), scales += sizeof(float)) {
      for (size_t i = 0; i < smaller(UK_BLOCK_SIZE, op->depth - k); i++) {
        *values++ = (uint8_t) (((size_t) (uint8_t) block[byte_offsets[i] + n * word_bytes] >> shifts[i] & ((1u << bits) - 1)) - op->packing.value_offset);
      }
      const char* packed_scale = block + panel * count_value_bytes(bits) + n * scale_bytes;
      const float scale = scale_bytes == 2 ? read_finite_half(packed_scale) : read_float(packed_scale) * read_float(header + 4 * (panel + n));
      uk_copy_bytes(scales, &scale, sizeof(scale));
    }
  }
}

// 2 if f16 holds every scale exactly, 0 if a scale is not finite, and otherwise 4.
static size_t choose_scale_bytes(const char* scales, size_t count) {
  size_t scale_bytes = 2;
  for (size_t i = 0; i < count; i++) {
    uint32_t bits;
    uk_copy_bytes(&bits, scales + i * sizeof(bits), sizeof(bits));
    const uint32_t exponent = bits >> 23 & 255;
    if (exponent == 255) return 0;
    // Halves have the exponent fields 103 to 142. They drop 13 bits, and more below 113, where they are subnormal.
    const bool is_half = exponent >= 103 && exponent <= 142 && bits << (32 - 13 - (113 - smaller(exponent, 113))) == 0;
    if (!is_half && bits << 1 != 0) scale_bytes = 4;
  }
  return scale_bytes;
}

static bool fit_in_4_bits(const int8_t* values, size_t count) {
  // The fixed trip count lets compilers vectorize this at -O2.
  uint8_t unions[64] = {0}, all_bits = 0;
  size_t i = 0;
  for (; i + 64 <= count; i += 64) {
    for (size_t j = 0; j < 64; j++) unions[j] |= (uint8_t) (values[i + j] + 8);
  }
  for (; i < count; i++) all_bits |= (uint8_t) (values[i] + 8);
  for (size_t j = 0; j < 64; j++) all_bits |= unions[j];
  return all_bits < 16;
}

uk_status uk_create_block_gemm_constants(uk_block_gemm_operator* op, size_t columns, size_t depth, size_t block_count,
                                         const void* weights, const void* scales, const void* bias) {
  // The margins cover the padding of the weights to whole panels and blocks.
  if (columns == 0 || depth == 0 || (columns | depth) > INT32_MAX || (uint64_t) (columns + 1024) * (depth + 64) > PTRDIFF_MAX / 2 ||
      block_count != divide_up(depth, UK_BLOCK_SIZE)) {
    return uk_status_invalid_parameter;
  }
  const size_t scale_bytes = choose_scale_bytes(scales, columns * block_count);
  if (scale_bytes == 0) return uk_status_invalid_parameter;
  op->base.isas = uk_usable_isas();
  op->depth = depth;
  op->packing = (uk_block_gemm_arguments){INT32_MAX, columns, block_count, scale_bytes, .residual_stride = columns * sizeof(float), .c_stride = columns * sizeof(float)};
  op->packing_choice = uk_choose_kernel(&op->base, UK_MAIN_KERNEL, &op->packing);
  if (op->packing_choice.kernel == NULL) return uk_status_unsupported_hardware;
  if (op->packing.value_bits == 4 && !fit_in_4_bits(weights, columns * depth)) return uk_status_invalid_parameter;

  uk_block_quantize_arguments activations = {
      1, depth, .input_stride = depth * sizeof(float), .value_bytes = op->packing.a_bytes, .weight_offset = op->packing.value_offset};
  op->quantize_choice = uk_choose_kernel(&op->base, UK_QUANTIZE_KERNEL, &activations);
  uk_block_pack_arguments pack = {
      columns, depth, weights, scales, scale_bytes, bias, op->packing.column_tile, op->packing.depth_tile, .weight_offset = op->packing.value_offset};
  const uk_kernel_choice pack_choice = uk_choose_kernel(&op->base, UK_PACK_KERNEL, &pack);
  if (op->quantize_choice.kernel == NULL || pack_choice.kernel == NULL) return uk_status_unsupported_hardware;

  op->quantized_row_bytes = block_count * count_activation_block_bytes(op->packing.a_bytes);
  op->column_bytes = count_column_bytes(block_count, op->packing.value_bits, scale_bytes);
  op->base.constants = uk_allocate_aligned(UK_ALIGNMENT + round_up(columns, pack.panel) * op->column_bytes);
  float* zero_bias = uk_allocate_aligned(columns * sizeof(float));
  const bool is_allocated = op->base.constants != NULL && zero_bias != NULL;
  if (is_allocated) {
    *op->base.constants = (uk_constants){0, unpack_weights};
    pack.destination = get_packed_weights(op);
    if (bias == NULL) pack.bias = uk_fill_bytes(zero_bias, 0, columns * sizeof(float));
    uk_call_kernel(&op->base, UK_PACK_KERNEL, &pack_choice, &pack, NULL);
  }
  uk_free_aligned(zero_bias);
  // Fused and unfused multiply-add round differently, so every row count keeps to this kernel's ISA.
  // Only usable ISAs are probed, since choosing a sizeless kernel executes an instruction of its ISA.
  uk_block_gemm_arguments probe = op->packing;
  const uk_isas usable_isas = op->base.isas;
  for (uk_isas isa = 1;; isa <<= 1) {
    op->base.isas = isa & usable_isas;
    if (uk_choose_kernel(&op->base, UK_MAIN_KERNEL, &probe).kernel == op->packing_choice.kernel) break;
  }
  return is_allocated ? uk_status_success : uk_status_out_of_memory;
}

// The best kernel for `rows` rows that reads the existing packing. Returns its row tile.
static size_t choose_block_gemm_kernel(uk_block_gemm_operator* op, size_t rows, uk_kernel_choice* choice) {
  const uk_block_gemm_arguments* packing = &op->packing;
  uk_block_gemm_arguments chosen = *packing;
  chosen.rows = rows;
  *choice = uk_choose_kernel(&op->base, UK_MAIN_KERNEL, &chosen);
  const bool has_same_layout = chosen.column_tile == packing->column_tile && chosen.depth_tile == packing->depth_tile &&
                               chosen.a_bytes == packing->a_bytes && chosen.value_offset == packing->value_offset;
  if (choice->kernel != NULL && has_same_layout) return chosen.row_tile;
  *choice = op->packing_choice;
  return packing->row_tile;
}

void uk_plan_block_gemm(uk_block_gemm_operator* op, size_t max_threads) {
  uk_plan* plan = &op->base.plan;
  const size_t columns = op->packing.columns;
  op->rows = uk_get_tensors(&op->base)[0].shape[0];
  const size_t row_tile = choose_block_gemm_kernel(op, op->rows, &plan->choice);
  op->tiled_rows = op->rows < row_tile ? op->rows : op->rows - op->rows % row_tile;
  choose_block_gemm_kernel(op, larger(1, op->rows - op->tiled_rows), &op->remainder_choice);

  const size_t max_block_rows = round_up(smaller(MAX_BLOCK_ROWS, divide_up(ROW_BLOCK_BYTES, op->quantized_row_bytes)), row_tile);
  op->block_rows = round_up(divide_up(op->tiled_rows, divide_up(op->tiled_rows, max_block_rows)), row_tile);
  const size_t row_block_count = divide_up(op->tiled_rows, op->block_rows);
  // No bit of an output depends on its task, so the columns may split by the thread count.
  const size_t column_splits = divide_up(TASKS_PER_THREAD * smaller(max_threads, UK_MAX_THREADS), row_block_count);
  op->block_columns = round_up(larger(MIN_BLOCK_COLUMNS, divide_up(columns, column_splits)), PANEL_GROUP * op->packing.column_tile);
  op->column_block_count = divide_up(columns, op->block_columns);
  plan->task_count = row_block_count * op->column_block_count;
  plan->run_tasks = multiply_blocks;
  if (uk_multiply_overflows(smaller(op->rows, op->block_rows + row_tile - 1), op->quantized_row_bytes, &plan->scratch_bytes)) plan->scratch_bytes = SIZE_MAX;
  // Two rows take about as long as reading the weights.
  plan->cost = (double) (columns * op->column_bytes) * ((double) op->rows + 1) / 2;
}
