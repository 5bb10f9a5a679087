// Elementary functions and activations, for any input, with or without a fused multiply-add.
// ukgen.model.functions states their error bounds, and specs/families/vunary_coefficients.py derives
// the coefficients.

// c0 + c1 * x + ..., by Horner's rule.
UK_INLINE vf32 evaluate_degree1(vf32 x, float c0, float c1) { return mul_add_f32(x, splat_f32(c1), splat_f32(c0)); }
UK_INLINE vf32 horner_step(vf32 x, float constant, vf32 higher_terms) { return mul_add_f32(higher_terms, x, splat_f32(constant)); }
UK_INLINE vf32 evaluate_degree2(vf32 x, float c0, float c1, float c2) { return horner_step(x, c0, evaluate_degree1(x, c1, c2)); }
UK_INLINE vf32 evaluate_degree3(vf32 x, float c0, float c1, float c2, float c3) { return horner_step(x, c0, evaluate_degree2(x, c1, c2, c3)); }

// c0 + c1 * x + c2 * x^2 + c3 * x^3 + x^4
UK_INLINE vf32 evaluate_monic_degree4(vf32 x, float c0, float c1, float c2, float c3) {
  return horner_step(x, c0, horner_step(x, c1, horner_step(x, c2, add_f32(x, splat_f32(c3)))));
}

// Adding 1.5 * 2^23 rounds `x * multiplier` to an integer n, and leaves n + `bias` in the low bits.
UK_INLINE vf32 round_to_biased_exponent(vf32 x, float multiplier, float bias) { return evaluate_degree1(x, 0x1.8p23f + bias, multiplier); }
UK_INLINE vf32 remove_exponent_bias(vf32 biased, float bias) { return sub_f32(biased, splat_f32(0x1.8p23f + bias)); }
UK_INLINE vi32 shift_to_exponent_field(vf32 biased) { return shl_i32(bits_f32(biased), 23); }

// `v` * 2^(n + bias), which must be normal. A NaN in `v` is lost.
UK_INLINE vf32 add_to_exponent_field(vf32 v, vf32 biased) { return from_bits_f32(add_i32(bits_f32(v), shift_to_exponent_field(biased))); }

// x - n ln 2. ln 2 comes in two parts, the first short enough that its product with n is exact.
UK_INLINE vf32 subtract_ln2_multiple(vf32 x, vf32 n) {
  return mul_add_f32(n, splat_f32(-0x1.7f7d1cp-20f), mul_add_f32(n, splat_f32(-0x1.62e4p-1f), x));
}

// e^x / 2^n, for the unbiased `exponent` n nearest to x / ln 2.
UK_INLINE vf32 compute_exp_significand(vf32 x, vf32 exponent) {
  const vf32 r = subtract_ln2_multiple(x, remove_exponent_bias(exponent, 0));
  const vf32 higher_terms = evaluate_degree3(r, 0x1.fffdc6p-2f, 0x1.555a7ap-3f, 0x1.573a24p-5f, 0x1.0fa332p-7f);
  return horner_step(r, 1, horner_step(r, 0x1.fffff6p-1f, higher_terms));
}

// The bits of exp_f32, for |x| <= 87 only.
UK_INLINE vf32 exp_in_range_f32(vf32 x) {
  const vf32 exponent = round_to_biased_exponent(x, 0x1.715476p0f, 0);
  return add_to_exponent_field(compute_exp_significand(x, exponent), exponent);
}

UK_INLINE vf32 exp_f32(vf32 unclamped) {
  // e^-104 rounds to zero, and e^89 to infinity.
  const vf32 x = clamp_f32(unclamped, splat_f32(-104), splat_f32(89));
  const vf32 exponent = round_to_biased_exponent(x, 0x1.715476p0f, 0);
  return scale_f32(compute_exp_significand(x, exponent), sub_i32(bits_f32(exponent), bits_f32(splat_f32(0x1.8p23f))));
}

// For x <= 0 or NaN, within 8e-6 * e^x + 2^-126. From -87.7 down, the exponent field and the result are zero.
UK_INLINE vf32 exp_nonpositive_f32(vf32 unclamped) {
  const vf32 x = max_f32(splat_f32(-88), unclamped), exponent = round_to_biased_exponent(x, 0x1.715476p0f, 127);
  const vf32 r = mul_add_f32(remove_exponent_bias(exponent, 127), splat_f32(-0x1.62e43p-1f), x);
  const vf32 significand = horner_step(r, 1, evaluate_degree3(r, 0x1.fffba6p-1f, 0x1.0003fp-1f, 0x1.57cef4p-3f, 0x1.5416fp-5f));
  return mul_f32(significand, from_bits_f32(shift_to_exponent_field(exponent)));
}

// The sigmoid, SiLU and tanh each have two stages, which a loop may overlap across vectors. The first
// returns the reduced argument r, and sets `exponent`.

// x = n ln 2 + r. The sigmoid rounds to 0 from -104 down, and to 1 from 20 on.
UK_INLINE vf32 reduce_sigmoid_argument(vf32 unclamped, vf32* exponent) {
  const vf32 x = clamp_f32(unclamped, splat_f32(-104), splat_f32(20));
  *exponent = round_to_biased_exponent(x, 0x1.715476p0f, 32);
  return subtract_ln2_multiple(x, remove_exponent_bias(*exponent, 32));
}

// e^r is (q + r) / (q - r) for q = r coth(r / 2), so the sigmoid is 2^n (q + r) / (2^n (q + r) + q - r).
// Both parts are scaled by 2^32, which keeps them normal.
UK_INLINE vf32 finish_sigmoid(vf32 x, vf32 r, vf32 exponent) {
  const vf32 q = evaluate_degree2(mul_f32(r, r), 2, 0x1.55551ep-3f, -0x1.6aa37ap-9f);
  const vf32 numerator = add_to_exponent_field(add_f32(q, r), exponent);
  return (void) x, div_f32(numerator, mul_add_f32(sub_f32(q, r), splat_f32(0x1p32f), numerator));
}

// The lower bound makes the product zero at -inf.
UK_INLINE vf32 finish_silu(vf32 x, vf32 r, vf32 exponent) { return mul_f32(max_f32(splat_f32(-104), x), finish_sigmoid(x, r, exponent)); }

// |x| = n ln 2 / 2 + r. From 9.1 on the result rounds to 1.
UK_INLINE vf32 reduce_tanh_argument(vf32 x, vf32* exponent) {
  const vf32 magnitude = min_f32(splat_f32(9.1f), abs_f32(x));
  *exponent = round_to_biased_exponent(magnitude, 0x1.715476p1f, 126);
  // One part of ln 2 is enough: where n is large, the result hardly depends on r.
  return mul_add_f32(remove_exponent_bias(*exponent, 126), splat_f32(-0x1.62e43p-2f), magnitude);
}

// With q = r coth(r) and h = (2^n - 1) / 2, tanh |x| is (h (q + r) + r) / (h (q + r) + q).
UK_INLINE vf32 finish_tanh(vf32 x, vf32 r, vf32 exponent) {
  const vf32 q = evaluate_degree2(mul_f32(r, r), 1, 0x1.55551ep-2f, -0x1.6aa37ap-6f), sum = add_f32(q, r);
  const vf32 h = sub_f32(from_bits_f32(shift_to_exponent_field(exponent)), splat_f32(0.5f));
  return merge_sign_bit(div_f32(mul_add_f32(h, sum, r), mul_add_f32(h, sum, q)), x);
}

UK_INLINE vf32 sigmoid_f32(vf32 x) {
  vf32 exponent;
  const vf32 r = reduce_sigmoid_argument(x, &exponent);
  return finish_sigmoid(x, r, exponent);
}

UK_INLINE vf32 silu_f32(vf32 x) {
  vf32 exponent;
  const vf32 r = reduce_sigmoid_argument(x, &exponent);
  return finish_silu(x, r, exponent);
}

UK_INLINE vf32 tanh_f32(vf32 x) {
  vf32 exponent;
  const vf32 r = reduce_tanh_argument(x, &exponent);
  return finish_tanh(x, r, exponent);
}

// log(x * 2^`exponent_offset`), for a positive normal x.
UK_INLINE vf32 compute_normal_log(vf32 x, vi32 exponent_offset) {
  // x = 2^n * (1 + f), with 1 + f between the square roots of 1/2 and 2.
  const vi32 n = shr_s32(sub_i32(bits_f32(x), splat_i32(0x3F3504F3)), 23);
  const vf32 significand = from_bits_f32(sub_i32(bits_f32(x), shl_i32(n, 23))), f = sub_f32(significand, splat_f32(1));
  // log(1 + f) = 2 atanh(s) for s = f / (2 + f). Writing 2 s as f - s f keeps the error of s out of the leading term.
  const vf32 s = div_f32(f, add_f32(significand, splat_f32(1))), square = mul_f32(s, s);
  const vf32 series = mul_add_f32(square, evaluate_degree2(square, 0x1.55557ap-1f, 0x1.995ed8p-2f, 0x1.31e034p-2f), negate_f32(f));
  return mul_add_f32(convert_s32_f32(add_i32(n, exponent_offset)), splat_f32(0x1.62e43p-1f), mul_add_f32(s, series, f));
}

// True unless `x` is positive, normal and finite. The addition wraps infinity and NaN to negative integers.
UK_INLINE mask32 is_outside_normal_range(vf32 x) {
  return greater_s32(splat_i32(0x01000000), add_i32(bits_f32(x), splat_i32(0x00800000)));
}

// The bits of log_f32, for positive normal x only.
UK_INLINE vf32 log_in_range_f32(vf32 x) { return compute_normal_log(x, splat_i32(0)); }

UK_INLINE vf32 log_f32(vf32 x) {
  const mask32 is_special = is_outside_normal_range(x);
  if (__builtin_expect(!any_32(is_special), 1)) return log_in_range_f32(x);
  // A subnormal is its bits times 2^-149. Integer operations find it also where floats are flushed to zero.
  const vi32 bits = bits_f32(x);
  const vf32 normalized = select_f32(is_special, convert_s32_f32(bits), x);
  const vf32 y = compute_normal_log(normalized, select_i32(is_special, splat_i32((uint32_t) -149), splat_i32(0)));
  const mask32 is_negative = and_32(greater_s32(splat_i32(0), bits), greater_s32(bits, splat_i32(0x80000000)));
  const vf32 at_nonpositive = from_bits_f32(select_i32(is_negative, splat_i32(0x7FC00000), splat_i32(0xFF800000)));
  return select_f32(greater_s32(bits, splat_i32(0)), select_f32(greater_s32(bits, splat_i32(0x7F7FFFFF)), x, y), at_nonpositive);
}

// `log_u` is the logarithm of the rounded sum u = 1 + x. This adds the rounding error of u, divided by u.
UK_INLINE vf32 correct_log1p(vf32 x, vf32 u, vf32 log_u) {
  // Negating the bits of u about those of 1 gives 1 / u within 13%, and better near 1, where the term matters most.
  const vf32 reciprocal = from_bits_f32(max_s32(sub_i32(splat_i32(0x7F000000), bits_f32(u)), splat_i32(0)));
  return merge_sign_bit(mul_add_f32(sub_f32(x, sub_f32(u, splat_f32(1))), reciprocal, log_u), x);
}

// The bits of log1p_f32, for finite x > -1 only.
UK_INLINE vf32 log1p_in_range_f32(vf32 x) {
  const vf32 u = add_f32(x, splat_f32(1));
  return correct_log1p(x, u, log_in_range_f32(u));
}

UK_INLINE vf32 log1p_f32(vf32 x) {
  const vf32 u = add_f32(x, splat_f32(1));
  const mask32 is_special = is_outside_normal_range(u);
  if (__builtin_expect(!any_32(is_special), 1)) return log1p_in_range_f32(x);
  const vf32 log_u = log_f32(u);
  return select_f32(is_special, log_u, correct_log1p(x, u, log_u));
}

// The square root of a tail probability, as a rational function of `n` that is zero at -`limit`.
UK_INLINE vf32 compute_tail_root(vf32 n, float limit, vf32 numerator, vf32 denominator) {
  return div_f32(mul_f32(add_f32(n, splat_f32(limit)), numerator), denominator);
}

UK_INLINE vf32 erf_f32(vf32 x) {
  const vf32 square = mul_f32(x, x), one = splat_f32(1);
  const vf32 higher_terms = evaluate_degree3(square, -0x1.b7f71ap-6f, 0x1.53f224p-8f, -0x1.a3515ep-11f, 0x1.4771fcp-14f);
  const vf32 series = horner_step(square, 0x1.06eba8p-3f, horner_step(square, -0x1.81273ep-2f, horner_step(square, 0x1.ce2ce6p-4f, higher_terms)));
  // Beyond 1, erf |x| = 1 - root^2.
  const vf32 n = max_f32(splat_f32(-3.25f), sub_f32(one, abs_f32(x)));
  const vf32 root = compute_tail_root(n, 3.25f, evaluate_degree3(n, 0x1.5b8094p2f, 0x1.3e9ab8p2f, 0x1.9a4b38p0f, 0x1.6f481cp-3f),
      evaluate_monic_degree4(n, 0x1.63f2f2p5f, -0x1.0e5b1p2f, 0x1.69374p3f, -0x1.58f6fap-1f));
  return select_f32(less_f32(one, square), merge_sign_bit(sub_f32(one, mul_f32(root, root)), x), mul_add_f32(x, series, x));
}

// -min(|x|, 5.375), beyond which both forms of GELU are max(0, x).
UK_INLINE vf32 compute_gelu_argument(vf32 x) { return max_f32(splat_f32(-5.375f), from_bits_f32(or_i32(bits_f32(x), splat_i32(0x80000000)))); }

// x P(X < x) = max(0, x) - |x| P(X > |x|). The tail is a square, so a negative x gives no positive result.
UK_INLINE vf32 compute_gelu_from_tail(vf32 x, vf32 n, vf32 numerator, vf32 denominator) {
  const vf32 root = compute_tail_root(n, 5.375f, numerator, denominator);
  return mul_add_f32(mul_f32(root, root), n, max_f32(splat_f32(-0.0f), x));
}

UK_INLINE vf32 gelu_f32(vf32 x) {
  const vf32 n = compute_gelu_argument(x);
  return compute_gelu_from_tail(x, n, evaluate_degree2(n, -0x1.8ce4a8p7f, -0x1.258fb4p6f, -0x1.cf0d0cp2f),
      horner_step(n, -0x1.791e2ap10f, evaluate_monic_degree4(n, -0x1.d9707p7f, -0x1.70d154p7f, -0x1.02907ep3f, -0x1.fd0992p1f)));
}

UK_INLINE vf32 gelu_tanh_f32(vf32 x) {
  const vf32 n = compute_gelu_argument(x);
  return compute_gelu_from_tail(x, n, evaluate_degree3(n, 0x1.09de24p5f, 0x1.3024bcp4f, 0x1.ddb3d2p1f, 0x1.00f3cp-2f),
      evaluate_monic_degree4(n, 0x1.f93ddep7f, 0x1.6adbc2p6f, 0x1.3977bep5f, 0x1.ed60b6p2f));
}

// x + 3 is exact where it cancels, which x / 6 + 1/2 is not.
UK_INLINE vf32 hard_swish_f32(vf32 unclamped) {
  const vf32 x = max_f32(splat_f32(-3), unclamped);
  return mul_f32(x, min_f32(mul_f32(add_f32(x, splat_f32(3)), splat_f32(0x1.555556p-3f)), splat_f32(1)));
}
