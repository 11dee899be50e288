// RUN: tazza-opt %s --tazza-select-attention-schedule="vector-bits=256 registers=16 fma" | FileCheck %s --check-prefixes=CHECK,AVX2
// RUN: tazza-opt %s --tazza-select-attention-schedule="vector-bits=512 registers=32 fma" | FileCheck %s --check-prefixes=CHECK,AVX512
// RUN: not tazza-opt %s --tazza-select-attention-schedule="vector-bits=96" 2>&1 | FileCheck %s --check-prefix=BAD

// BAD: a power of two from 128 to 1024

// CHECK-LABEL: tazza.kernel @long(
//        AVX2:   lanes = 8, rows = 6, vectors = 2, {{.*}} by_query = false, fma = true
//      AVX512:   lanes = 16, rows = 6, vectors = 4, {{.*}} by_query = false
tazza.kernel @long(%x: memref<512x64xf32>, %y: memref<512x64xf32>) {
  tazza.attention_kernel {scale = 1.0} ins(%x, %x, %x : memref<512x64xf32>, memref<512x64xf32>, memref<512x64xf32>) outs(%y : memref<512x64xf32>) {
  ^bb0(%query: index, %key: index):
    tazza.yield_masks
  }
}

// CHECK-LABEL: tazza.kernel @one_query(
//        AVX2:   vectors = 10, {{.*}} by_query = true
//      AVX512:   vectors = 5, {{.*}} by_query = true
tazza.kernel @one_query(%q: memref<1x80xf32>, %x: memref<512x80xf32>, %y: memref<1x80xf32>) {
  tazza.attention_kernel {scale = 1.0} ins(%q, %x, %x : memref<1x80xf32>, memref<512x80xf32>, memref<512x80xf32>) outs(%y : memref<1x80xf32>) {
  ^bb0(%query: index, %key: index):
    tazza.yield_masks
  }
}
