// Clang's spir64 target, changed so that source for any device can be parsed with it.

#include "clang/Basic/Builtins.h"
#include "clang/Basic/CharInfo.h"
#include "clang/Basic/TargetInfo.h"

// Clang does not install the header of its own class, so this one copies and wraps an instance.
class PortableTarget : public clang::TargetInfo {
public:
  explicit PortableTarget(clang::TargetInfo &spir) : TargetInfo(spir), spir(&spir) {}

  void adjust(clang::DiagnosticsEngine &diagnostics, clang::LangOptions &language,
              const clang::TargetInfo *other) override {
    TargetInfo::adjust(diagnostics, language, other);
    // No GPU has 128-bit floating point, and C lets `long double` be `double`.
    LongDoubleWidth = DoubleWidth;
    LongDoubleAlign = DoubleAlign;
    LongDoubleFormat = DoubleFormat;
  }

  // Any letter names a class of registers. The back end judges the assembly that is really used.
  bool validateAsmConstraint(const char *&name, ConstraintInfo &info) const override {
    info.setAllowsRegister();
    return clang::isLetter(*name);
  }
  bool isValidGCCRegisterName(llvm::StringRef name) const override {
    return !name.empty() && clang::isLetter(name.front());
  }
  llvm::ArrayRef<const char *> getGCCRegNames() const override { return {}; }
  llvm::ArrayRef<GCCRegAlias> getGCCRegAliases() const override { return {}; }

  // The rest is what spir64 overrides.
  void getTargetDefines(const clang::LangOptions &language,
                        clang::MacroBuilder &macros) const override {
    spir->getTargetDefines(language, macros);
  }
  llvm::SmallVector<clang::Builtin::InfosShard> getTargetBuiltins() const override {
    return spir->getTargetBuiltins();
  }
  BuiltinVaListKind getBuiltinVaListKind() const override { return spir->getBuiltinVaListKind(); }
  std::string_view getClobbers() const override { return spir->getClobbers(); }
  CallingConvCheckResult checkCallingConvention(clang::CallingConv convention) const override {
    return spir->checkCallingConvention(convention);
  }
  clang::CallingConv getDefaultCallingConv() const override {
    return spir->getDefaultCallingConv();
  }
  bool hasFeature(llvm::StringRef feature) const override { return spir->hasFeature(feature); }
  bool hasBitIntType() const override { return spir->hasBitIntType(); }
  bool hasInt128Type() const override { return spir->hasInt128Type(); }
  bool useFP16ConversionIntrinsics() const override { return spir->useFP16ConversionIntrinsics(); }
  bool checkArithmeticFenceSupported() const override {
    return spir->checkArithmeticFenceSupported();
  }

private:
  llvm::IntrusiveRefCntPtr<clang::TargetInfo> spir;
};
