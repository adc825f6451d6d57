"""What the fuzzer calls, by name. Each is made with a folder, has seeds, and takes bytes."""

from fuzz import evidence, inputs, uses

TARGETS = {
    "recording": evidence.RecordingTarget,
    "uses": uses.UsesTarget,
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
