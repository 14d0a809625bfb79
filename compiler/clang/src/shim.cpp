// Runs Clang's front end, which has no C API. The Rust side chooses the arguments, and every file
// that Clang sees.

#include "leniency.h"
#include "target.h"

#include "clang/CodeGen/CodeGenAction.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/CompilerInvocation.h"
#include "clang/Frontend/MultiplexConsumer.h"
#include "clang/Frontend/TextDiagnosticPrinter.h"
#include "clang/Lex/Preprocessor.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/VirtualFileSystem.h"

namespace {

// These mirror the types of the same names in shim.rs.
enum class EntryKind : uint32_t { Nothing, Directory, File };

struct Entry {
  EntryKind kind;
  uint64_t id[2];
  const char *text; // Followed by a NUL, and valid until the compilation ends.
  size_t length;
};

struct Host {
  void *state;
  Entry (*lookUp)(void *state, const char *path, size_t length);
  void (*log)(void *state, const char *text, size_t length);
  void (*noteClockUse)(void *state);
};

using llvm::ErrorOr;
using llvm::Twine;
namespace vfs = llvm::vfs;

class HostFile : public vfs::File {
public:
  HostFile(vfs::Status status, llvm::StringRef text) : known(std::move(status)), text(text) {}

  ErrorOr<vfs::Status> status() override { return known; }
  std::error_code close() override { return {}; }

  ErrorOr<std::unique_ptr<llvm::MemoryBuffer>> getBuffer(const Twine &name, int64_t, bool,
                                                         bool) override {
    return llvm::MemoryBuffer::getMemBuffer(text, name.str());
  }

private:
  vfs::Status known;
  llvm::StringRef text;
};

class HostFileSystem : public vfs::FileSystem {
public:
  explicit HostFileSystem(const Host &host) : host(host) {}

  ErrorOr<vfs::Status> status(const Twine &path) override {
    auto file = openFileForRead(path);
    return file ? (*file)->status() : file.getError();
  }

  ErrorOr<std::unique_ptr<vfs::File>> openFileForRead(const Twine &path) override {
    namespace fs = llvm::sys::fs;
    std::string name = path.str();
    Entry entry = host.lookUp(host.state, name.data(), name.size());
    if (entry.kind == EntryKind::Nothing)
      return std::make_error_code(std::errc::no_such_file_or_directory);
    auto type = entry.kind == EntryKind::File ? fs::file_type::regular_file
                                              : fs::file_type::directory_file;
    vfs::Status status(name, fs::UniqueID(entry.id[0], entry.id[1]), {}, 0, 0, entry.length, type,
                       fs::all_read);
    return std::make_unique<HostFile>(status, llvm::StringRef(entry.text, entry.length));
  }

  vfs::directory_iterator dir_begin(const Twine &, std::error_code &error) override {
    error = std::make_error_code(std::errc::operation_not_permitted);
    return {};
  }

  // Relative paths reach the host as they are.
  std::error_code setCurrentWorkingDirectory(const Twine &) override { return {}; }
  ErrorOr<std::string> getCurrentWorkingDirectory() const override { return std::string("."); }

private:
  const Host &host;
};

class ClockWatcher : public clang::PPCallbacks {
public:
  explicit ClockWatcher(const Host &host) : host(host) {}

  void MacroExpands(const clang::Token &token, const clang::MacroDefinition &, clang::SourceRange,
                    const clang::MacroArgs *) override {
    llvm::StringRef name = token.getIdentifierInfo()->getName();
    if (name == "__DATE__" || name == "__TIME__")
      host.noteClockUse(host.state);
  }

private:
  const Host &host;
};

class Action : public clang::EmitLLVMOnlyAction {
public:
  Action(llvm::LLVMContext *context, const Host &host) : EmitLLVMOnlyAction(context), host(host) {}

  bool BeginInvocation(clang::CompilerInstance &compiler) override {
    compiler.setTarget(new PortableTarget(compiler.getTarget()));
    return true;
  }

  bool BeginSourceFileAction(clang::CompilerInstance &compiler) override {
    clang::Preprocessor &preprocessor = compiler.getPreprocessor();
    preprocessor.addPPCallbacks(std::make_unique<ClockWatcher>(host));
    preprocessor.addPPCallbacks(std::make_unique<ExtensionPragmas>(preprocessor));
    return EmitLLVMOnlyAction::BeginSourceFileAction(compiler);
  }

  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance &compiler,
                                                        llvm::StringRef file) override {
    std::vector<std::unique_ptr<clang::ASTConsumer>> consumers;
    if (!compiler.getLangOpts().CPlusPlus)
      consumers.push_back(std::make_unique<InlineKeeper>());
    consumers.push_back(EmitLLVMOnlyAction::CreateASTConsumer(compiler, file));
    return std::make_unique<clang::MultiplexConsumer>(std::move(consumers));
  }

private:
  const Host &host;
};

std::unique_ptr<llvm::Module> compile(llvm::LLVMContext *context,
                                      llvm::ArrayRef<const char *> arguments, const Host &host,
                                      llvm::raw_ostream &log) {
  auto invocation = std::make_shared<clang::CompilerInvocation>();
  clang::DiagnosticOptions plain;
  clang::TextDiagnosticPrinter argumentPrinter(log, plain);
  clang::DiagnosticsEngine argumentErrors(clang::DiagnosticIDs::create(), plain, &argumentPrinter,
                                          false);
  if (!clang::CompilerInvocation::CreateFromArgs(*invocation, arguments, argumentErrors))
    return nullptr;

  clang::TextDiagnosticPrinter printer(log, invocation->getDiagnosticOpts());
  clang::CompilerInstance compiler(invocation);
  compiler.setVerboseOutputStream(log);
  compiler.createVirtualFileSystem(llvm::makeIntrusiveRefCnt<HostFileSystem>(host), &printer);
  compiler.createDiagnostics(&printer, false);
  Action action(context, host);
  return compiler.ExecuteAction(action) ? action.takeModule() : nullptr;
}

} // namespace

// Returns null if the source has errors.
extern "C" LLVMModuleRef gantry_clang_compile(LLVMContextRef context, const char *const *arguments,
                                              size_t count, const Host *host) {
  std::string text;
  llvm::raw_string_ostream log(text);
  auto module = compile(llvm::unwrap(context), {arguments, count}, *host, log);
  host->log(host->state, text.data(), text.size());
  return llvm::wrap(module.release());
}
