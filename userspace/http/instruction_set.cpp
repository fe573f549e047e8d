// Highway dispatches to the best target that was both compiled and found on the processor.
#include "http/instruction_set.hpp"

#include <hwy/targets.h>

namespace levee::http {

std::string_view instruction_set() {
    return hwy::TargetName(hwy::SupportedAndGeneratedTargets().front());
}

}  // namespace levee::http
