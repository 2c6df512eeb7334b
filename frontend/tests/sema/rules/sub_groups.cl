__attribute__((intel_reqd_sub_group_size(12))) kernel void odd(void) {} // error: size is one of
__attribute__((qcom_reqd_sub_group_size("third"))) kernel void wave(void) {} // error: "half" or "full"
__attribute__((reqd_sub_group_size)) kernel void bare(void) {} // error: takes one argument
