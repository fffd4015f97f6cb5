// The tags and enum values that flatstat reads, under their names in Perfetto's perfetto_trace.proto.
// tests/native/test_schema.py checks each of them against the descriptors in the `perfetto` package.
#pragma once

#include "perfetto/wire.hpp"

namespace flatstat {

enum BuiltinClock : uint32_t { kBuiltinClockMonotonic = 3, kBuiltinClockBoottime = 6, kBuiltinClockTraceFile = 11 };

namespace TracePacket {
enum SequenceFlags : uint32_t { kSeqIncrementalStateCleared = 1, kSeqNeedsIncrementalState = 2 };
constexpr Tag kTrustedUid = number(3), kTimestamp = number(8), kTrustedPacketSequenceId = number(10),
              kSequenceFlags = number(13), kIncrementalStateCleared = number(41), kPreviousPacketDropped = number(42),
              kTimestampClockId = number(58), kTrustedPid = number(79), kFirstPacketOnSequence = number(87),
              kMachineId = number(98);
constexpr Tag kFtraceEvents = message(1), kProcessTree = message(2), kInodeFileMap = message(4),
              kChromeEvents = message(5), kClockSnapshot = message(6), kTrackEvent = message(11),
              kInternedData = message(12), kTraceConfig = message(33), kFtraceStats = message(34),
              kTraceStats = message(35), kSynchronizationMarker = message(36), kProcessDescriptor = message(43),
              kThreadDescriptor = message(44), kSystemInfo = message(45), kTrigger = message(46),
              kPackagesList = message(47), kChromeBenchmarkMetadata = message(48), kPerfettoMetatrace = message(49),
              kCompressedPackets = message(50), kChromeMetadata = message(51), kGpuRenderStageEvent = message(53),
              kStreamingProfilePacket = message(54), kGraphicsFrameEvent = message(57),
              kTracePacketDefaults = message(59), kTrackDescriptor = message(60), kModuleSymbols = message(61),
              kGpuLog = message(63), kDeobfuscationMapping = message(64), kVulkanApiEvent = message(65),
              kCpuInfo = message(67), kServiceEvent = message(69), kExtensionDescriptor = message(72),
              kFrameTimelineEvent = message(76), kUiState = message(78), kTranslationTable = message(82),
              kStatsdAtom = message(84), kTraceUuid = message(89), kTrackEventRangeOfInterest = message(90),
              kEtwEvents = message(95), kRemoteClockSync = message(107), kChromeTrigger = message(109),
              kPixelModemEvents = message(110), kCloneSnapshotTrigger = message(113), kTraceProvenance = message(124),
              kTraceAttributes = message(126), kAndroidAflags = message(127), kGpuInfo = message(128),
              kInterruptInfo = message(130), kZstdCompressedPackets = message(133);
}  // namespace TracePacket

namespace TrackEvent {
enum Type : uint64_t { kTypeSliceBegin = 1, kTypeSliceEnd = 2, kTypeInstant = 3, kTypeCounter = 4 };
constexpr Tag kTimestampDeltaUs = number(1), kThreadTimeDeltaUs = number(2), kCategoryIids = number(3),
              kDebugAnnotations = message(4), kLegacyEvent = message(6), kThreadInstructionCountDelta = number(8),
              kType = number(9), kNameIid = number(10), kTrackUuid = number(11), kExtraCounterValues = number(12),
              kTimestampAbsoluteUs = number(16), kCategories = message(22), kName = message(23),
              kExtraCounterTrackUuids = number(31), kExtraDoubleCounterTrackUuids = number(45),
              kExtraDoubleCounterValues = fixed64(46), kFlowIdsOld = number(36), kTerminatingFlowIdsOld = number(42),
              kFlowIds = fixed64(47), kTerminatingFlowIds = fixed64(48), kCounterValue = number(30),
              kDoubleCounterValue = fixed64(44);
}  // namespace TrackEvent
namespace LegacyEvent {  // in TrackEvent
enum InstantEventScope : uint64_t { kScopeGlobal = 1, kScopeProcess = 2 };
constexpr Tag kNameIid = number(1), kPhase = number(2), kDurationUs = number(3), kUnscopedId = number(6),
              kIdScope = message(7), kLocalId = number(10), kGlobalId = number(11), kInstantEventScope = number(14),
              kPidOverride = number(18), kTidOverride = number(19);
}  // namespace LegacyEvent
namespace DebugAnnotation {
constexpr Tag kNameIid = number(1), kBoolValue = number(2), kUintValue = number(3), kIntValue = number(4),
              kDoubleValue = fixed64(5), kStringValue = message(6), kPointerValue = number(7),
              kLegacyJsonValue = message(9), kName = message(10), kDictEntries = message(11),
              kArrayValues = message(12), kStringValueIid = number(17);
}  // namespace DebugAnnotation

namespace TracePacketDefaults {
constexpr Tag kTrackEventDefaults = message(11), kTimestampClockId = number(58);
}  // namespace TracePacketDefaults
namespace TrackEventDefaults {
constexpr Tag kTrackUuid = number(11), kExtraCounterTrackUuids = number(31), kExtraDoubleCounterTrackUuids = number(45);
}  // namespace TrackEventDefaults
namespace InternedData {
constexpr Tag kEventCategories = message(1), kEventNames = message(2), kDebugAnnotationNames = message(3),
              kDebugAnnotationStringValues = message(29);
}  // namespace InternedData
namespace InternedString {  // EventCategory, EventName and DebugAnnotationName have the same tags
constexpr Tag kIid = number(1), kStr = message(2);
}  // namespace InternedString

namespace TrackDescriptor {
enum SiblingMergeBehavior : uint64_t { kSiblingMergeBehaviorNone = 2 };
constexpr Tag kUuid = number(1), kName = message(2), kProcess = message(3), kThread = message(4),
              kParentUuid = number(5), kCounter = message(8), kDisallowMergingWithSystemTracks = number(9),
              kStaticName = message(10), kAtraceName = message(13), kSiblingMergeBehavior = number(15);
}  // namespace TrackDescriptor
namespace CounterDescriptor {
enum BuiltinCounterType : uint64_t { kCounterThreadTimeNs = 1, kCounterThreadInstructionCount = 2 };
enum Unit : uint64_t { kUnitTimeNs = 1, kUnitCount = 2, kUnitSizeBytes = 3 };
constexpr Tag kType = number(1), kCategories = message(2), kUnit = number(3), kUnitMultiplier = number(4),
              kIsIncremental = number(5), kUnitName = message(6);
}  // namespace CounterDescriptor
namespace ProcessDescriptor {
constexpr Tag kPid = number(1), kProcessName = message(6);
}  // namespace ProcessDescriptor
namespace ThreadDescriptor {
constexpr Tag kPid = number(1), kTid = number(2), kThreadName = message(5), kReferenceTimestampUs = number(6);
}  // namespace ThreadDescriptor

namespace ClockSnapshot {
constexpr Tag kClocks = message(1), kPrimaryTraceClock = number(2);
}  // namespace ClockSnapshot
namespace Clock {  // in ClockSnapshot
constexpr Tag kClockId = number(1), kTimestamp = number(2), kIsIncremental = number(3), kUnitMultiplierNs = number(4);
}  // namespace Clock
namespace TraceStats {
constexpr Tag kBufferStats = message(1);
}  // namespace TraceStats
namespace BufferStats {  // in TraceStats
constexpr Tag kChunksOverwritten = number(3), kChunksDiscarded = number(18), kTraceWriterPacketLoss = number(19);
}  // namespace BufferStats
namespace TranslationTable {
constexpr Tag kSliceName = message(4);
}  // namespace TranslationTable
namespace SliceNameTranslationTable {
constexpr Tag kRawToDeobfuscatedName = message(1);
}  // namespace SliceNameTranslationTable
namespace ChromeEventBundle {
constexpr Tag kTraceEvents = message(1), kLegacyJsonTrace = message(5);
}  // namespace ChromeEventBundle
namespace StreamingProfilePacket {
constexpr Tag kTimestampDeltaUs = number(2);
}  // namespace StreamingProfilePacket

}  // namespace flatstat
