// TensorRT's headers want two handle types from CUDA's. With them here, a build needs no CUDA.
#pragma once

using cudaStream_t = struct CUstream_st*;
using cudaEvent_t = struct CUevent_st*;
