// TensorRT's classes, laid out by its real headers, with the few methods that the shim calls.
// The network itself runs in tensorrt.rs.

#include <NvInfer.h>
#include <NvOnnxParser.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <vector>

using namespace nvinfer1;

extern "C" {
void* network_load(const void* onnx, size_t size, int32_t* outputs);
void network_shape(void* network, const int64_t* input, int32_t output, int64_t* sizes, int32_t* rank);
bool network_enqueue(void* network, const int64_t* input, void* const* buffers, cudaStream_t stream);
}

namespace {

// An object of one of the interfaces behind TensorRT's classes, which have hundreds of pure virtual
// methods. By the Itanium ABI it begins with a table of functions that take `this` first.
template <typename Interface, typename State>
struct Fake {
  void** table = slots;
  State state;
  static inline void* slots[512];

  template <typename Method, typename Body>
  static void define(Method Interface::*method, Body body) {
    if (!slots[0]) std::fill_n(slots, 512, reinterpret_cast<void*>(+[] { std::abort(); }));
    size_t offset;  // in bytes; x86-64 marks a virtual method by adding 1
    std::memcpy(&offset, &method, sizeof offset);
    slots[offset / sizeof(void*)] = reinterpret_cast<void*>(+body);
  }
};

// The public class, which forwards each call to its interface.
template <typename Class, typename Interface, typename State>
struct Object : Class {
  using Self = Fake<Interface, State>;
  Self fake;
  explicit Object(State state = {}) : fake{Self::slots, std::move(state)} {
    this->mImpl = reinterpret_cast<Interface*>(&fake);
  }
  ~Object() noexcept override = default;
};

struct Range {
  Dims shapes[3];

  bool holds(const Dims& dims) const {
    for (int i = 0; i < 4; ++i) {
      if (dims.d[i] < shapes[0].d[i] || dims.d[i] > shapes[2].d[i]) return false;
    }
    return true;
  }
};

struct Loaded {
  void* network;
  int32_t outputs;
  Range range;
};

struct Bound {
  Loaded loaded;
  Dims input;
  std::map<int, void*> buffers;
};

using Tensor = Object<ITensor, apiv::VTensor, int>;
using Profile = Object<IOptimizationProfile, apiv::VOptimizationProfile, Range>;

struct Parsed {
  std::string onnx;
  int32_t outputs;
};

struct Settings {
  Range range;
  IProgressMonitor* monitor;
};

using Network = Object<INetworkDefinition, apiv::VNetworkDefinition, Parsed>;
using Config = Object<IBuilderConfig, apiv::VBuilderConfig, Settings>;
using Plan = Object<IHostMemory, apiv::VHostMemory, std::string>;
using Builder = Object<IBuilder, apiv::VBuilder, ILogger*>;
using Runtime = Object<IRuntime, apiv::VRuntime, int>;
using Engine = Object<ICudaEngine, apiv::VCudaEngine, Loaded>;
using Context = Object<IExecutionContext, apiv::VExecutionContext, Bound>;

// The shim names the input 0, and the outputs from 1.
int number(const char* tensor) { return std::atoi(std::strchr(tensor, '_') + 1); }

#define METHOD(Class, Interface, name, ...) \
  Class::Self::define(&apiv::Interface::name, []([[maybe_unused]] Class::Self* self, ##__VA_ARGS__)

void define_building() {
  static Tensor tensor;
  METHOD(Tensor, VTensor, getType) { return DataType::kFLOAT; });
  METHOD(Tensor, VTensor, setName, const char*) {});
  METHOD(Network, VNetworkDefinition, getNbInputs) { return 1; });
  METHOD(Network, VNetworkDefinition, getNbOutputs) { return self->state.outputs; });
  METHOD(Network, VNetworkDefinition, getInput, int32_t) -> ITensor* { return &tensor; });
  METHOD(Network, VNetworkDefinition, getOutput, int32_t) -> ITensor* { return &tensor; });
  METHOD(Profile, VOptimizationProfile, setDimensions, const char*, OptProfileSelector which, const Dims& dims) {
    self->state.shapes[static_cast<int>(which)] = dims;
    return true;
  });
  METHOD(Config, VBuilderConfig, addOptimizationProfile, const IOptimizationProfile* profile) {
    self->state.range = static_cast<const Profile*>(profile)->fake.state;
    return self->state.range.holds(self->state.range.shapes[1]) ? 0 : -1;
  });
  METHOD(Config, VBuilderConfig, clearFlag, BuilderFlag) {});
  METHOD(Config, VBuilderConfig, setMemoryPoolLimit, MemoryPoolType, size_t) {});
  METHOD(Config, VBuilderConfig, setProgressMonitor, IProgressMonitor* to) { self->state.monitor = to; });
  METHOD(Plan, VHostMemory, data) { return self->state.data(); });
  METHOD(Plan, VHostMemory, size) { return self->state.size(); });
  METHOD(Builder, VBuilder, createNetworkV2, uint32_t) -> INetworkDefinition* { return new Network; });
  METHOD(Builder, VBuilder, createBuilderConfig) -> IBuilderConfig* { return new Config; });
  METHOD(Builder, VBuilder, createOptimizationProfile) -> IOptimizationProfile* { return new Profile; });
  METHOD(Builder, VBuilder, buildSerializedNetwork, INetworkDefinition& network, IBuilderConfig& config) -> IHostMemory* {
    const Settings& settings = static_cast<Config&>(config).fake.state;
    settings.monitor->phaseStart("Pretending to time tactics", nullptr, 1);
    self->state->log(ILogger::Severity::kWARNING, "this is a stand-in");
    const std::string range(reinterpret_cast<const char*>(&settings.range), sizeof(Range));
    return new Plan(range + static_cast<Network&>(network).fake.state.onnx);
  });
}

void define_running() {
  METHOD(Runtime, VRuntime, deserializeCudaEngine, const char* plan, size_t size) -> ICudaEngine* {
    Loaded loaded;
    std::memcpy(&loaded.range, plan, sizeof(Range));
    loaded.network = network_load(plan + sizeof(Range), size - sizeof(Range), &loaded.outputs);
    return loaded.network ? new Engine(loaded) : nullptr;
  });
  METHOD(Engine, VCudaEngine, getNbIOTensors) { return 1 + self->state.outputs; });
  METHOD(Engine, VCudaEngine, createExecutionContext, int32_t) -> IExecutionContext* {
    return new Context({self->state, {}, {}});
  });
  METHOD(Context, VExecutionContext, setInputShape, const char*, const Dims& dims) {
    self->state.input = dims;
    return self->state.loaded.range.holds(dims);
  });
  METHOD(Context, VExecutionContext, getTensorShape, const char* name) {
    Dims dims{-1, {}};
    network_shape(self->state.loaded.network, self->state.input.d, number(name) - 1, dims.d, &dims.nbDims);
    return dims;
  });
  METHOD(Context, VExecutionContext, setTensorAddress, const char* name, void* address) {
    self->state.buffers[number(name)] = address;
    return reinterpret_cast<size_t>(address) % 256 == 0;
  });
  METHOD(Context, VExecutionContext, enqueueV3, cudaStream_t stream) {
    std::vector<void*> buffers;
    for (int i = 0; i <= self->state.loaded.outputs; ++i) buffers.push_back(self->state.buffers[i]);
    return network_enqueue(self->state.loaded.network, self->state.input.d, buffers.data(), stream);
  });
}

using Parser = Fake<nvonnxparser::IParser, Network*>;

void define_parsing() {
  Parser::define(&nvonnxparser::IParser::parse, [](Parser* self, const char* onnx, size_t size) {
    Parsed& parsed = self->state->fake.state;
    parsed.onnx.assign(onnx, size);
    return network_load(onnx, size, &parsed.outputs) != nullptr;
  });
  Parser::define(&nvonnxparser::IParser::getNbErrors, [](Parser*) { return 0; });
  // A destructor has no address to take. Every other method that is called has been defined.
  std::replace(Parser::slots, Parser::slots + 511, Parser::slots[511], reinterpret_cast<void*>(+[] {}));
}

}  // namespace

extern "C" int32_t classes_version() { return NV_TENSORRT_VERSION; }

extern "C" void* classes_builder(void* logger) {
  define_building();
  return static_cast<IBuilder*>(new Builder(static_cast<ILogger*>(logger)));
}

extern "C" void* classes_runtime() {
  define_running();
  return static_cast<IRuntime*>(new Runtime);
}

extern "C" void* classes_parser(void* network) {
  define_parsing();
  return new Parser{Parser::slots, static_cast<Network*>(static_cast<INetworkDefinition*>(network))};
}
