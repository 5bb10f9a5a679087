"""A row of a float product has the same bits for every batch size, row index and tile."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import WorkingDirectory
from ukgen import ops


def make_problem(batch_size, output_count, input_count):
    random = np.random.default_rng([batch_size, output_count, input_count])
    weights, bias, x = (
        random.standard_normal(shape, np.float32)
        for shape in ((output_count, input_count), output_count, (batch_size, input_count))
    )
    return ops.Linear(weights, bias), x


def test_linear_row_has_same_bits_alone_and_in_batch():
    layer, x = make_problem(13, 100, 300)
    assert layer(x[5]).tobytes() == layer(x)[5].tobytes()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(2, 20), st.integers(1, 300), st.integers(1, 200))
def test_linear_rows_have_same_bits_in_every_suffix_of_batch(batch_size, output_count, input_count):
    layer, x = make_problem(batch_size, output_count, input_count)
    expected = layer(x)
    for first_row in range(1, batch_size):
        assert layer(x[first_row:]).tobytes() == expected[first_row:].tobytes()


def test_verify_accepts_any_splits_and_rejects_another_summation_order(tmp_path):
    project = WorkingDirectory(tmp_path)
    project.write("specs/ukgen.yaml", "format: 1\nname: order\nprefix: order\n")
    project.write(
        "specs/gemm.yaml",
        """extend: gemm
variants:
  - {isa: scalar, datatype: f32, row_tile: 1, vectors: 2, splits: 3}
  - {isa: scalar, datatype: f32, row_tile: 1, vectors: 3, template: bias_last.c.j2}
""",
    )
    project.write(
        "templates/bias_last.c.j2",
        """for (size_t row = 0; row < rows; row++) {
  for (size_t column = 0; column < columns; column++) {
    const float* w = (const float*) packed + column / 3 * 3 * (depth + 1) + column % 3;
    float sum = 0;
    for (size_t k = 0; k < depth; k++) sum += a[row * a_stride / 4 + k] * w[3 * (k + 1)];
    sum += w[0];
    c[row * c_stride / 4 + column] = sum < params->min ? params->min : sum > params->max ? params->max : sum;
  }
}
""",
    )
    results = project.verify("order_f32_gemm__scalar_r1c*", status=1)
    assert {name: result["status"] for name, result in results.items()} == {
        "order_f32_gemm__scalar_r1c2": "passed",
        "order_f32_gemm__scalar_r1c3": "failed",
    }
