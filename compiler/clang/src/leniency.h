// Where Gantry accepts more than Clang does, and no command-line option says so.

#include "clang/AST/ASTConsumer.h"
#include "clang/AST/Attr.h"
#include "clang/AST/Decl.h"
#include "clang/Basic/DiagnosticParse.h"
#include "clang/Lex/Preprocessor.h"

// In C99 a plain `inline` function needs a second definition elsewhere, which no kernel has, and
// Clang may emit none. This has each one emitted as `weak_odr`; see `inline.rs`.
class InlineKeeper : public clang::ASTConsumer {
public:
  bool HandleTopLevelDecl(clang::DeclGroupRef group) override {
    for (clang::Decl *declaration : group) {
      auto *function = llvm::dyn_cast<clang::FunctionDecl>(declaration);
      if (function && function->doesThisDeclarationHaveABody() && function->isInlined() &&
          function->isExternallyVisible()) {
        function->setInlineSpecified(false);
        function->addAttr(clang::SelectAnyAttr::CreateImplicit(function->getASTContext()));
      }
    }
    return true;
  }
};

// Clang warns of a pragma for an extension that needs none, or that it ties to a later version of
// the language. This takes the pragma of every extension whose macro is defined.
class ExtensionPragmas : public clang::PPCallbacks {
public:
  explicit ExtensionPragmas(clang::Preprocessor &preprocessor) : preprocessor(preprocessor) {}

  void PragmaOpenCLExtension(clang::SourceLocation nameStart, const clang::IdentifierInfo *name,
                             clang::SourceLocation nameEnd, unsigned) override {
    if (!preprocessor.isMacroDefined(name))
      return;
    namespace diag = clang::diag;
    clang::DiagnosticsEngine &diagnostics = preprocessor.getDiagnostics();
    diagnostics.pushMappings(nameStart);
    for (auto warning : {diag::warn_pragma_unknown_extension,
                         diag::warn_pragma_unsupported_extension})
      diagnostics.setSeverity(warning, diag::Severity::Ignored, nameStart);
    diagnostics.popMappings(nameEnd);
  }

private:
  clang::Preprocessor &preprocessor;
};
