"""What the fuzzer calls, by name. Each is made with a folder, has seeds, and takes bytes."""

from fuzz import entries, evidence, inputs

TARGETS = {
    "recording": evidence.RecordingTarget,
    "entries": entries.EntriesTarget,
    "proof": evidence.ProofTarget,
    "receipt": evidence.ReceiptTarget,
    "kit": evidence.KitTarget,
    "answer": evidence.AnswerTarget,
    "scenario": inputs.ScenarioTarget,
    "stored": inputs.StoredTarget,
    "kernel": inputs.KernelTarget,
    "executable": inputs.ExecutableTarget,
    "pass": inputs.PassTarget,
    "trace": inputs.TraceTarget,
}
