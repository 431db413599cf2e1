// TensorRT's C++ interface as a table of C functions, which shim.rs repeats. It links nothing:
// Rust loads the libraries, and passes in the three functions that all else is reached through.
//
// A function that can fail returns null, or what failed. TensorRT gives its reasons to the logger.

#include <NvInfer.h>
#include <NvOnnxParser.h>

#include <algorithm>
#include <memory>
#include <string>

using namespace nvinfer1;

namespace {

using Failure = const char*;
using Shape = int64_t[4];

struct Host {
  decltype(&createInferBuilder_INTERNAL) create_builder;
  decltype(&createInferRuntime_INTERNAL) create_runtime;
  decltype(&createNvOnnxParser_INTERNAL) create_parser;
  void (*log)(int32_t severity, const char* message);
};

struct Order {
  const void* onnx;
  size_t onnx_size;
  Shape shapes[3];  // the input's smallest, usual and largest
  void* client;
  void (*progress)(void* client, const char* phase);
  void (*deliver)(void* client, const void* plan, size_t size);
};

struct Engine {
  std::unique_ptr<IRuntime> runtime;  // declared first, since it must outlive the engine
  std::unique_ptr<ICudaEngine> engine;
};

// TensorRT wants one logger for the whole process, which outlives every object.
ILogger& logger(const Host& host) {
  struct Logger : ILogger {
    decltype(Host::log) sink;
    explicit Logger(decltype(Host::log) sink) : sink(sink) {}
    void log(Severity severity, const char* message) noexcept override {
      sink(static_cast<int32_t>(severity), message);
    }
  };
  static Logger* const one = new Logger(host.log);
  return *one;
}

struct Monitor : IProgressMonitor {
  const Order& order;
  explicit Monitor(const Order& order) : order(order) {}
  void phaseStart(const char* phase, const char*, int32_t) noexcept override {
    order.progress(order.client, phase);
  }
  bool stepComplete(const char* phase, int32_t) noexcept override {
    order.progress(order.client, phase);
    return true;
  }
  void phaseFinish(const char*) noexcept override {}
};

// An engine need not list its tensors in the model's order, so a plan's are named by that order:
// the input is 0, and the outputs count from 1.
std::string tensor_name(int32_t number) { return "pippin_" + std::to_string(number); }

Dims dims_of(const Shape shape) { return Dims4(shape[0], shape[1], shape[2], shape[3]); }

template <typename Body>
Failure guarded(Body body) noexcept {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    return "find enough memory";
  } catch (...) {
    return "go on after an exception";
  }
}

Failure name_tensors(INetworkDefinition& network) {
  if (network.getNbInputs() != 1) return "use a model that does not have exactly one input";
  for (int32_t number = 0; number <= network.getNbOutputs(); ++number) {
    ITensor* tensor = number == 0 ? network.getInput(0) : network.getOutput(number - 1);
    if (tensor->getType() != DataType::kFLOAT) {
      return "use a model whose input or outputs are not 32-bit floats";
    }
    tensor->setName(tensor_name(number).c_str());
  }
  return nullptr;
}

Failure add_profile(IBuilder& builder, IBuilderConfig& config, const Shape (&shapes)[3]) {
  IOptimizationProfile* profile = builder.createOptimizationProfile();  // the builder owns it
  const std::string input = tensor_name(0);
  const bool added =
      profile &&
      profile->setDimensions(input.c_str(), OptProfileSelector::kMIN, dims_of(shapes[0])) &&
      profile->setDimensions(input.c_str(), OptProfileSelector::kOPT, dims_of(shapes[1])) &&
      profile->setDimensions(input.c_str(), OptProfileSelector::kMAX, dims_of(shapes[2])) &&
      config.addOptimizationProfile(profile) == 0;
  return added ? nullptr : "accept the input's shapes";
}

Failure build(const Host* host, const Order* order) noexcept {
  return guarded([&]() -> Failure {
    Monitor monitor(*order);
    std::unique_ptr<IBuilder> builder(
        static_cast<IBuilder*>(host->create_builder(&logger(*host), NV_TENSORRT_VERSION)));
    if (!builder) return "create a builder";
#if NV_TENSORRT_MAJOR == 10
    const auto flags = 1U << static_cast<uint32_t>(NetworkDefinitionCreationFlag::kSTRONGLY_TYPED);
#else
    const auto flags = 0U;  // from 11 on, and in TensorRT-RTX, every network is strongly typed
#endif
    std::unique_ptr<INetworkDefinition> network(builder->createNetworkV2(flags));
    std::unique_ptr<IBuilderConfig> config(builder->createBuilderConfig());
    if (!network || !config) return "create a network";

    // The parser owns the weights, so it lives until the plan is built.
    std::unique_ptr<nvonnxparser::IParser> parser(static_cast<nvonnxparser::IParser*>(
        host->create_parser(network.get(), &logger(*host), NV_ONNX_PARSER_VERSION)));
    if (!parser) return "create an ONNX parser";
    if (!parser->parse(order->onnx, order->onnx_size)) {
      for (int32_t i = 0; i < parser->getNbErrors(); ++i) {
        logger(*host).log(ILogger::Severity::kERROR, parser->getError(i)->desc());
      }
      return "parse the model";
    }
    if (Failure failure = name_tensors(*network)) return failure;
    if (Failure failure = add_profile(*builder, *config, order->shapes)) return failure;

    // FP32 is what is left when FP16 gives wrong answers, and TF32 has FP16's mantissa.
    config->clearFlag(BuilderFlag::kTF32);
    // The default is all of the GPU's memory, which on a Jetson is the system's too.
    config->setMemoryPoolLimit(MemoryPoolType::kWORKSPACE, size_t{1} << 30);
    config->setProgressMonitor(&monitor);
    std::unique_ptr<IHostMemory> plan(builder->buildSerializedNetwork(*network, *config));
    if (!plan) return "build an engine";
    order->deliver(order->client, plan->data(), plan->size());
    return nullptr;
  });
}

Failure load(const Host* host, const void* plan, size_t size, Engine** loaded,
             int32_t* outputs) noexcept {
  return guarded([&]() -> Failure {
    auto made = std::make_unique<Engine>();
    made->runtime.reset(
        static_cast<IRuntime*>(host->create_runtime(&logger(*host), NV_TENSORRT_VERSION)));
    if (!made->runtime) return "create a runtime";
    made->engine.reset(made->runtime->deserializeCudaEngine(plan, size));
    if (!made->engine) return "load the plan";
    *outputs = made->engine->getNbIOTensors() - 1;
    *loaded = made.release();
    return nullptr;
  });
}

Failure create_context(Engine* engine, const Shape shape, IExecutionContext** created) noexcept {
  return guarded([&]() -> Failure {
    std::unique_ptr<IExecutionContext> context(engine->engine->createExecutionContext());
    if (!context) return "create an execution context";
    if (!context->setInputShape(tensor_name(0).c_str(), dims_of(shape))) {
      return "accept the input's shape";
    }
    *created = context.release();
    return nullptr;
  });
}

Failure output_shape(IExecutionContext* context, int32_t output, int64_t* sizes,
                     int32_t* rank) noexcept {
  static_assert(Dims::MAX_DIMS == 8, "shim.rs has room for this many");
  return guarded([&]() -> Failure {
    const Dims dims = context->getTensorShape(tensor_name(1 + output).c_str());
    if (dims.nbDims < 0 || std::any_of(dims.d, dims.d + dims.nbDims, [](auto n) { return n < 0; })) {
      return "tell an output's shape from the input's";
    }
    std::copy_n(dims.d, dims.nbDims, sizes);
    *rank = dims.nbDims;
    return nullptr;
  });
}

Failure enqueue(IExecutionContext* context, const uint64_t* addresses, int32_t count,
                cudaStream_t stream) noexcept {
  return guarded([&]() -> Failure {
    for (int32_t number = 0; number < count; ++number) {
      void* address = reinterpret_cast<void*>(addresses[number]);
      if (!context->setTensorAddress(tensor_name(number).c_str(), address)) return "take a buffer";
    }
    return context->enqueueV3(stream) ? nullptr : "run the engine";
  });
}

void drop_context(IExecutionContext* context) noexcept { delete context; }
void drop_engine(Engine* engine) noexcept { delete engine; }

}  // namespace

struct Shim {
  int32_t major = NV_TENSORRT_MAJOR;
#ifdef TRT_MAJOR_RTX
  const char* library = "libtensorrt_rtx.so";
  const char* parser_library = "libtensorrt_onnxparser_rtx.so";
#else
  const char* library = "libnvinfer.so";
  const char* parser_library = "libnvonnxparser.so";
#endif
  decltype(&::build) build = ::build;
  decltype(&::load) load = ::load;
  decltype(&::create_context) create_context = ::create_context;
  decltype(&::output_shape) output_shape = ::output_shape;
  decltype(&::enqueue) enqueue = ::enqueue;
  decltype(&::drop_context) drop_context = ::drop_context;
  decltype(&::drop_engine) drop_engine = ::drop_engine;
};

static_assert(NV_TENSORRT_MAJOR >= 10 || NV_TENSORRT_MAJOR == 1, "Pippin needs TensorRT 10 or later");

extern "C" const Shim* pippin_tensorrt_shim() noexcept {
  static const Shim shim;
  return &shim;
}
