// Gives each layer of a plan, in turn, an operation or an activation that the cpu back end does not
// know. That is what would reach it if the plan's reader learnt a new one first.
//
//   unknown_check PLAN
#include <cstdio>
#include <fstream>
#include <iterator>

#include "core/error.hpp"
#include "cpu/model.hpp"

using namespace anr;

static void require_refusal(const Plan& plan, const std::string& cause) {
  std::string message;
  try {
    cpu::Model model(plan);
  } catch (const Error& error) {
    message = error.what();
  }
  if (message.find(cause) == message.npos) throw Error("an unknown " + cause + " was accepted");
}

int main(int, char** arguments) try {
  std::ifstream file(arguments[1], std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  Plan plan(bytes.data(), bytes.size());
  for (Dispatch& d : plan.dispatches) {
    const Dispatch known = d;
    d.op = Op(99);
    require_refusal(plan, "operation");
    d = known;
    d.activation = Activation(99);
    require_refusal(plan, "activation");
    d = known;
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
