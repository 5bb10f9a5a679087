format: 1
isa: rvv
doc: RISC-V V 1.0, at any vector length.
extends: scalar
priority: 10
bit: 2
vector_bytes: 16
vector_registers: 32
sizeless: true
targets:
  riscv64:
    condition: __clang_major__ >= 19 || defined(__riscv_v_intrinsic)
    attribute: arch=+v
    detect: has_rvv_1_0()
    cpus:
      - rv64,v=true,vext_spec=v1.0,rvv_ta_all_1s=true,rvv_ma_all_1s=true,vlen=128
      - rv64,v=true,vext_spec=v1.0,rvv_ta_all_1s=true,rvv_ma_all_1s=true,vlen=256
      - rv64,v=true,vext_spec=v1.0,rvv_ta_all_1s=true,rvv_ma_all_1s=true,vlen=1024
