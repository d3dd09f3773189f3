// DEFINE: %{compile} = unmat-compile %S/Inputs/few-rows.mlir --target=cuda

// A sum of floats has atomics, but only on integers.
// RUN: %{compile} --entry=bins --emit=ptx | FileCheck %s --check-prefix=ATOMIC --implicit-check-not='atom{{.*}}.f32'
// ATOMIC: atom{{.*}}.max.s32
// ATOMIC: atom{{.*}}.add.u64

// The pass over the terms has many blocks, and no partial results of a scatter.
// RUN: %{compile} --entry=reduced_scan --emit=plan | FileCheck %s --check-prefix=BLOCKS
// RUN: %{compile} --entry=top_k --emit=plan | FileCheck %s --check-prefix=BLOCKS
// RUN: %{compile} --entry=index_add --emit=plan | FileCheck %s --check-prefix=BLOCKS --implicit-check-not=partial
// BLOCKS: 1. line{{.*}} in {{[0-9][0-9][0-9]+}} blocks

// A budget with no room for the totals gets the scan as it was written.
// RUN: %{compile} --entry=scan --emit=plan --budget=1KiB | FileCheck %s --check-prefix=BUDGET
// BUDGET: 1. line{{.*}} in 1 block
// BUDGET-NOT: 2. line
