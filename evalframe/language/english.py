"""These are the English sentences of findings, verdicts, reports and emails.

Fields take these format specs:

    n, compact      a count: 1,683; 1.2M          v, +v, 2, exact   three digits; signed; two; all
    %, 0%           a share: 96.4%; 96%           p                 a p-value
    edge            a number in full, or a day
    label, class    a class: quoted, or bare      quoted, short     any other text, cut to length
    model, Model    a model, mid-sentence or first                  text, Text: first letter lowered, raised
    labels or, labels and, quoted or, quoted and, Models and, models or, words and, and
                    a list, with the rest counted
    list            all of a list                 clauses, strata   a stratum's conditions; some strata
    case|cases      one word or the other, by the field's number or length

`{metric.recall}` is the title of that metric, which a report may rename, and any other dotted name is that
sentence. No two different figures of one spec print alike in a sentence. A key with `@` is a variant for a
task, or for predictions that are cut from scores.

A translation has every key, and adds `metric.<name>.title`, `.meaning` and
`.formula` to replace the registry's English; `f_beta`, `top_accuracy` and `cost` get a `{parameter}`.
"""

from evalframe.language.phrase import with_prefixes

_WORDS = {
    "language": "en",
    "quoted": "“{text}”",
    "the_model": "the model",
    "the_model.start": "The model",
    "numbered_model": "model {name}",
    "numbered_model.start": "Model {name}",
    "others": "{n:n} others",
    "or": "{most} or {last}",
    "and": "{most} and {last}",
    "undefined": "n/a",
    "stop": ".",
    "list": "; ",
    "clauses": "; ",
    "part_of": "{part:n} of {whole:n}",
    "span": "{low} to {high}",
    "from_to": "{old:v} →\u00a0{new:v}",
    "from_to.count": "{old:n} →\u00a0{new:n}",
    "metric.recall.title": "recall",
    "metric.precision.title": "precision",
    "remark": " ({text})",
    "remark.cutoff": "cut-off {cut:exact}",
    "remark.logged": "as logged",
    "remark.logged@default": "at the default cut-off",
    "remark.logged@given": "at the given cut-off",
    "average.macro": "macro {title}",
    "average.weighted": "weighted {title}",
    "average.micro": "micro {title}",
    "average.true_classes": "{title} (true classes)",
    "no_answer": "(no answer)",
    "independent": "independent ",
    "labelled": "labelled ",
    "total_cost": "total cost",
    "models.some": "{n:n} of the {all:n} models",
    "models.all": "any of the {all:n} models",
    "all_classes": "All classes",
    "other_classes": "{n:n} other classes",
    "as_logged": "These figures are for the answers {remark.logged}.",
    "slice.name": "{name:short} = {value:short}",
    "slice.null": "(blank)",
    "slice.pooled": "(a rare value)",
    "slice.below": "{name:short} < {high:edge}",
    "slice.from": "{name:short} ≥ {low:edge}",
    "slice.between": "{low:edge} ≤ {name:short} < {high:edge}",
    "slice.all_of": "{names:words and}",
    "stratum.all": "all cases",
    "stratum.all_of": "{conditions:clauses}",
    "stratum.agree": "the models agree",
    "stratum.disagree": "the models disagree",
    "stratum.model": "the model is {model:model}",
    "stratum.value": "{name:short} is {values:quoted or}",
    "stratum.blank": "{name:short} is blank",
    "stratum.value_or_blank": "{name:short} is blank or {values:quoted or}",
    "stratum.answer": "{model:model} answers {labels:labels or}",
    "stratum.silent": "{model:model} gives no answer",
    "stratum.answer_or_silent": "{model:model} answers nothing or {labels:labels or}",
    "stratum.and": " and ",
    "stratum.or": "{most}, or where {last}",
    "title.one": "Model evaluation",
    "title.many": "Model comparison",
    "chart.axis": "Axis from {low} to {high}",
    "chart.value": "{value:v}",
    "chart.interval": "{value:v}, from {low:v} to {high:v}",
    "chart.part": "{value:v} of {whole:v}",
    "chart.lines": "Lines are 95% intervals.",
    "left_out.models": "{n:n} {n:model is|models are} not shown.",
    "left_out.findings": "{n:n} more like this {n:is|are} not shown.",
    "left_out.classes": "{n:n} more {n:class is|classes are} not shown.",
    "left_out.classes@multilabel": "{n:n} more {n:label is|labels are} not shown.",
    "left_out.confusions": "{n:n} more {n:kind|kinds} of error {n:is|are} not shown.",
    "left_out.folds": "{n:n} more {n:fold counts|folds count} in the last three rows.",
    "left_out.strata": "{n:n} smaller {n:group is|groups are} not shown.",
    "left_out.slices": "{n:n} more {n:slice is|slices are} not shown.",
    "left_out.slicings": "{n:n} more slicing {n:column is|columns are} tested but not drawn.",
}

_COLUMNS = {
    "accuracy": "Accuracy",
    "against": "Against",
    "cases": "Cases",
    "caught": "Caught",
    "class": "Class",
    "cutoff": "Cut-off",
    "difference": "Difference",
    "change": "Change",
    "errors": "Errors",
    "expected": "Expected",
    "fault": "Kind",
    "gap": "Gap",
    "highest": "Highest",
    "class@multilabel": "Label",
    "decisions_right": "Decisions right",
    "tags_found": "Tags found",
    "real_share": "Real share",
    "alarms_a_catch": "False alarms for each catch",
    "lowest": "Lowest",
    "range": "Range",
    "evidence": "Tested on",
    "f1": "F1",
    "false_alarms": "False alarms",
    "fold": "Fold",
    "fold_mean": "Fold mean",
    "formula": "Formula",
    "found": "Found",
    "metric": "Metric",
    "missed": "Missed",
    "model": "Model",
    "of_class": "Of the class",
    "p": "p",
    "points": "Part of accuracy",
    "pooled": "Pooled",
    "precision": "{metric.precision:Text}",
    "prefers": "Prefers",
    "recall": "{metric.recall:Text}",
    "rewards": "What it rewards",
    "share": "Share",
    "share_caught": "Share caught",
    "weakest": "Weakest class",
    "stratum": "Cases where",
    "labelled": "Labelled",
    "stands_for": "Each label stands for",
    "slice": "Slice",
    "std": "Standard deviation",
    "taken_for": "Taken for",
    "truth": "True class",
    "value": "Value",
    "gate": "Gate",
    "actual": "Actual",
    "limit": "Limit",
    "baseline": "Baseline",
    "outcome": "Outcome",
    "contender": "May be best",
    "full_name": "Name in the log",
}

_VERDICTS = {
    "too_few": "Too few cases to judge",
    "too_few.none": "The log lacks a second class, or the class of interest, so it cannot show skill.",
    "too_few.few.row": "The result of {model:model} rests on {cases:n} {cases:case|cases}, and a verdict "
    "needs at least {least}.",
    "too_few.undefined": "The {metric} is undefined on these cases.",
    "too_few.few.cluster": "The result rests on the rows of about {cases:n} {cases:cluster|clusters}, and a "
    "verdict needs at least {least}.",
    "too_few.few.weight": "With its weights, the result rests on the equal of {cases:n} "
    "{cases:case|cases}, and a verdict needs at least {least}.",
    "too_few.advice": "Label at least {more:n} more {more:case|cases} {which}, and judge again. It takes "
    "about 100 to know a catch rate to within 10 points.",
    "too_few.of_class": "of {label:label}",
    "too_few.of_rest": "outside the commonest class",
    "too_few.of_rest@multilabel": "with a tag",
    "unlabelled": "Some kinds of case have no label, so there is no verdict yet",
    "unlabelled.reason": "None of the {rows:n} cases where {where:strata} has a label.",
    "unlabelled.advice": "Label a random sample of {n:them|each kind}, and judge again. If a few hundred "
    "show no error, their rate of errors is under about 1%.",
    "not_comparable": "This log cannot compare {model:model} with {rival:model}",
    "not_comparable.mix": "They were tested on different cases: {label:label} is {share:%} of those of "
    "{model:model} and {rival_share:%} of those of {rival:model}. That alone can open a gap.",
    "not_comparable.mix.advice": "Score both on the same cases, and give each case an id.",
    "not_comparable.dropped": "Missing values took {share:%} of the rows of {model:model} and "
    "{rival_share:%} of those of {rival:model}. A model that skips its hard cases looks better than it is.",
    "not_comparable.dropped.advice": "Score both on the same cases, or count blank answers as misses with "
    'missing="abstain".',
    "not_comparable.tasks": "They were asked different questions: {label:quoted} is {share:%} of those of "
    "{model:model} and {rival_share:%} of those of {rival:model}. That alone can open a gap.",
    "not_comparable.tasks.advice": "Put the same questions to both, or compare them on the tasks that both "
    "ran.",
    "not_comparable.size": "The metric is a total, and {model:model} has {share:n} {share:case|cases} where "
    "{rival:model} has {rival_share:n}.",
    "not_comparable.size.advice": "Score both on the same cases, or divide the metric by tp + fp + fn + tn.",
    "not_comparable.cycle": "Each pair of models shares other cases, and the pairs disagree on the order: "
    "{rival:model} beats {model:model}{scope}.",
    "not_comparable.cycle.advice": "Score all the models on the same cases.",
    "no_skill.behind": "{model:Model} does no better than a guess",
    "no_skill.unproven": "{model:Model} is not shown to do better than a guess",
    "no_skill.many": "No model is shown to do better than a guess",
    "no_skill.behind.advice": "Do not ship {model:model}. Check that the log's columns are the right ones, "
    "and that its cut-off suits the classes.",
    "no_skill.unproven.advice": "Do not ship {model:model} on this evidence: test it on more cases.",
    "dropped": "{share:%} of the rows were left out for a missing value. If a model skipped its hard cases, "
    "that could explain the gap.",
    "guess.constant": "always answering {label:label}",
    "guess.constant@multilabel": "never tagging anything",
    "guess.score": "giving every case one score",
    "skill.figure": "The {metric} of {model:model} is {value:v}, and any guess gets {guess:v}",
    "skill.figure.ranking": "The scores of {model:model} put a case of a class above another case "
    "{value:0%} of the time, and any guess does so {guess:0%} of the time",
    "skill.figure.rates": "{model:Model} names a class {gap:v} points more often where it belongs than "
    "elsewhere, and any guess gets 0",
    "skill.figure.rates@multilabel": "{model:Model} gives a tag {gap:v} points more often where it belongs "
    "than elsewhere, and any guess gets 0",
    "skill.behind": "{figure}.",
    "skill.unproven": "{figure}: a gap that could be chance.",
    "skill.ahead": "{figure}: a gap larger than luck would explain.",
    "skill.some_classes": "It finds some classes more often than luck would explain.",
    "skill.alone": "The other {n:model is|models are} not shown to do better than a guess.",
    "constant.trails": "On {metric}, {rule} does better: {guess:v}, against {value:v} for "
    "{model:model}{own}.",
    "constant.pays.more": "The model pays if a miss costs more than {cost:2} false "
    "{cost:alarm|alarms}{limit}.",
    "constant.pays.less": "The model pays if a miss costs less than {cost:2} false "
    "{cost:alarm|alarms}{limit}.",
    "constant.limit.more": ", and more than {cost:2}",
    "constant.limit.less": ", and less than {cost:2}",
    "constant.pays.always": "The model pays whatever a miss costs.",
    "constant.cheaper": "{rule:Text} is cheaper than {model:model}",
    "constant.advice": "While a miss costs {price:exact} false {price:alarm|alarms}, leave {model:model} "
    "out of use, or check that price.",
    "planned": "The log has {cases:n} of {planned:n} planned cases, and the tests allow for judging it on "
    "the way.",
    "only_model": "{model:Model} does better than a guess",
    "only_model.cutoff": "Use {model:model} with its cut-off {move} {cut:exact}",
    "shared": " on the {n:n} {n:case|cases} that they share",
    "equivalent": "{models:Models and} are equivalent",
    "equivalent.values": "The {metric} of {model:model}{own} is {value:v}, against {rival_value:v} for "
    "{rival:model}{remark}{scope}.",
    "equivalent.gap": "Any true gap in {metric} is at most {most:v}, which is under the margin of "
    "{margin:exact}.",
    "equivalent.advice": "Choose on cost or speed.",
    "too_close": "Too close to call between {model:model} and {rival:model}",
    "tie": "{model:Model}{own} and {rival:model}{remark} have the same {metric}{scope}, {value:v}.",
    "noise": "{model:Model}{own} leads on {metric}, {value:v} against {rival_value:v} for "
    "{rival:model}{remark}{scope}, but the gap could be chance.",
    "behind": "{rival:Model}{remark} leads on {metric}, {rival_value:v} against {value:v}{own}{scope}, but "
    "not over every other model.",
    "goal_not_met": "{model:Model}{own} leads on {metric}, with {value:v}. No cut-off of "
    "{rival:model}{remark} meets that goal on these cases, so the gap has no test.",
    "untested": "{model:Model}{own} leads on {metric}, {value:v} against {rival_value:v} for "
    "{rival:model}{remark}, but this log allows no test of the gap.",
    "by_cutoff": "{model:Model}{own} leads on {metric}, {value:v} against {rival_value:v}{remark}{scope}, "
    "but if the cut-off of {rival:model} is tuned too, the gap could be chance.",
    "also_close": "{model:Model} is not shown to beat {models:models or} either: {contenders} "
    "may be the best.",
    "heavy_weights": "Some cases stand for many, so one that the sample missed could move {metric} a "
    "long way.",
    "settle.bet": "{model:Model} is the better bet for now.",
    "settle.bet.behind": "{model:Model} is the better bet for now: on {metric}{among} it could be up to "
    "{ahead:2} ahead, or {behind:2} behind.",
    "settle.bet.level": "{model:Model} is the better bet for now: on {metric}{among} it could be up to "
    "{ahead:2} ahead.",
    "settle.bet.tie": "{model:Model} is as good a bet as any for now: on {metric}{among} it could be up to "
    "{ahead:2} ahead, or {behind:2} behind.",
    "settle.among": ", against one close rival or another,",
    "settle.every_fold": "Prefer {model:model} for now: it won all {folds:n} folds, though so few cannot "
    "prove its lead.",
    "at_cutoffs": "That holds for {models:words and}.",
    "at_cutoffs.many": "That holds with each model at its cut-off in the leaderboard.",
    "at_cutoffs.model": "{model:model}{remark}",
    "settle.cases": "About {cases:n} cases in all would settle it to within {margin:exact} of {metric}.",
    "settle.repeats": "The repeats differ too much for more cases alone to settle it. About {repeats:n} "
    "repeats of each model, on {cases:n} cases, would settle it to within {margin:exact} of {metric}.",
    "settle.settled": "Any true gap in {metric} is under {margin:exact}, so either will do unless less than "
    "that matters.",
    "settle.lead": "If the lead is as large as it looks, about {cases:n} cases in all would show it.",
    "settle.out_of_reach": "Do not wait for more data: it would probably take over {times} times as much to "
    "settle this.",
    "settle.clusters": "The new cases must come from new clusters.",
    "settle.strata": "That counts labelled cases, drawn as these were.",
    "settle.ids": "An id that pairs the models' cases would give a sharper test.",
    "settle.untested": "Rank by another metric, or compare the models over folds.",
    "tiny": "The lead is real but tiny: {lead:2}.",
    "unpaired": "The models' cases are not paired in the test, which assumes that both were drawn from the "
    "same population.",
    "silence": "The lead over {rival:model} comes from silence: {model:model} names no class for {silent:%} "
    "of the cases, against {rival_silent:%}, and {metric} counts no false alarm for that.",
    "silence.accuracies": "Its accuracy is {accuracy:%}, against {rival_accuracy:%}.",
    "best": "Use {model:model}",
    "best.cutoff": "Use {model:model}, with its cut-off {move} {cut:exact}",
    "best.if_more": "Use {model:model}, if a miss costs more than {cost:2} false {cost:alarm|alarms}{limit}",
    "best.if_less": "Use {model:model}, if a miss costs less than {cost:2} false {cost:alarm|alarms}{limit}",
    "if_silent": "Use {model:model}, if no answer is better than a wrong one",
    "probably_best": "Use {model:model}: it is probably the best",
    "probably_best.cutoff": "Use {model:model}, with its cut-off {move} {cut:exact}: it is probably the best",
    "lead": "The {metric} of {model:model}{own} is {value:v}, against {rival_value:v} for "
    "{rival:model}{remark}{scope}: more than luck would explain.",
    "unconfirmed": "But its lead over {rival:model} varies too much between folds to be sure that it would "
    "survive retraining.",
    "logged_leader": "If no cut-off may move, {model:model} leads.",
}

_FINDINGS = {
    "no_better_than_majority": "{model:Model} is {accuracy:%} accurate, no better than always answering "
    "{label:label} ({majority_accuracy:%}).",
    "no_better_than_no_tags": "The Hamming loss of {model:model} is {hamming_loss:v}, and never tagging "
    "anything gets {without_tags:v}.",
    "tags_left_out": "The answers have no column for {labels:labels or}, so "
    "{labels:that tag is|those tags are} left out.",
    "tags_invented": "{model:Model} gives {labels:labels or}, which no case has, {answers:n} "
    "{answers:time|times}. An average over labels does not count that against it.",
    "truth_joined.untagged": "The truth comes from another table, which lists {matched:n} of {n:n} "
    "predictions. The other {defaulted:n} {defaulted:is|are} taken to have no tags.",
    "class_never_found": "{model:Model} never finds {label:label}: 0 of {n:n}.",
    "accuracy_misranks": "{model:Model} is the most accurate ({accuracy:%}{when}), but {title} prefers "
    "{leader:model}{remark}: {leader_value:v} against {value:v}{own}.",
    "different_test_sets.paired": "{model:Model} and {other:model} were not scored on the same cases: they "
    "share {paired:n}, of {n:n} and {other_n:n}.",
    "different_test_sets.repeats": "{model:Model} has {runs:n} {runs:repeat|repeats} and {other:model} "
    "{other_runs:n}, so one is known better than the other.",
    "truth_joined.all": "The truth comes from another table, which lists all {n:n} "
    "{n:prediction|predictions}.",
    "truth_joined.defaulted": "The truth comes from another table, which lists {matched:n} of {n:n} "
    "predictions. The other {defaulted:n} {defaulted:is|are} taken to be {label:label}.",
    "truth_joined.unmatched": "The truth comes from another table, which lists {matched:n} of {n:n} "
    "predictions. The other {unmatched:n} {unmatched:is|are} left out.",
    "truth_joined.estimated": "The truth comes from another table, which lists {matched:n} of {n:n} "
    "predictions.",
    "truth_estimated.all": "{labelled:n} of {rows:n} cases {labelled:has|have} a label, and the figures are "
    "estimates for all.",
    "truth_estimated.partly": "{labelled:n} of {rows:n} cases {labelled:has|have} a label, and none of "
    "those can stand for {unknown:n} of the others.",
    "different_test_sets.size": "{model:Model} was scored on {n:n} {n:case|cases} and {other:model} on "
    "{other_n:n}, so part of any gap may come from the cases.",
    "different_test_sets.mix": "{model:Model} and {other:model} were scored on different mixes of classes, "
    "so part of any gap may come from the cases.",
    "rows_dropped": "{rows:n} {rows:row|rows} ({share:%}) had no value in {names:quoted or} and "
    "{rows:was|were} left out.",
    "answers_outside_classes": "{model:Model} answers {labels:labels or}, which no case truly is, "
    "{answers:n} {answers:time|times}. Taken as a miss, that leaves its {title} at {value:v}; taken as a "
    "class, as in the summary, at {summary_value:v}, which ranks the models differently. If it means no "
    "answer, list it in abstain=.",
    "labels_look_alike": "The labels {labels:labels and} look alike, but count as separate classes.",
    "pooled_models": "Rows that look like those of several models are counted as one: see "
    "{names:quoted and}.",
    "repeated_cases": "The same cases seem to be counted more than once, so these figures look surer than "
    "they are: see {names:quoted and}.",
    "training_rows": "Rows that a model was trained on seem to be counted, which flatters it: see "
    "{names:quoted and}.",
    "uneven_repeats": "Column {names:quoted and} is taken for repeats of the same cases, though it does not "
    "look like that.",
    "misaligned_index": "The rows of {names:quoted and} were paired by position, though their index puts "
    "them in different orders.",
    "no_header": "A row of {names:quoted and} that looks like a prediction was taken for a header or a "
    "title.",
    "summary_row": "A row of {names:quoted and} that looks like a header, units, totals or a footer is "
    "counted as a case.",
    "stray_quotes": "Some lines of {names:quoted and} look like rows, but lie between two quotes and are not "
    "counted.",
    "sequences_as_tags": "The lists in {names:quoted and} look like batches or sequences, and each counts as "
    "one set of tags.",
    "id_as_truth": "Column {names:quoted and} looks like a row number, and is taken for the truth.",
    "merged_cells": "Blanks in column {names:quoted and} may be merged cells, and are counted as having no "
    "value.",
    "delta_files": "The files of table {names:quoted and} were read one by one, so deleted rows may be "
    "counted.",
    "unfinished_run": "A run was cut short, so its cases may be the quick or the easy ones: see "
    "{names:quoted and}.",
    "unscored_run": "Inspect left {names:quoted and} unscored, so each answer was graded here by the rule of "
    "its scorer, “match”.",
    "placeholder_label": "The label {names:quoted and} looks like a mark for a missing value, and counts as "
    "a class.",
    "recoded_labels": "The labels {names:quoted and} may be two codes for one class, and count as separate "
    "classes.",
    "slices_look_alike": "The groups {names:quoted and} look alike, but are kept apart.",
    "codes_merged": "The labels {names:quoted and} may be different codes, and count as one class.",
    "tags_as_classes": "Labels such as {names:quoted and} look like several tags, and each combination "
    "counts as a class.",
    "reversed_scores": "Some scores seem to be those of another class, so figures from scores may be wrong.",
    "confidence_scores": "Some scores seem to be confidence in the answer given, and not in one class, so "
    "figures from scores may be wrong.",
    "unnormalized_scores": "Some class scores do not add up to 1, so figures from scores may be off.",
    "mixed_scales": "One model's scores seem to be on two scales, so figures from scores may be wrong.",
    "coarse_bins": "The scores lie too close together for their bins, so figures from scores may be off.",
    "overlapping_shards": "The merged parts of this log seem to hold the same cases, so these figures look "
    "surer than they are.",
    "unmatched_clusters": "Each {names:quoted and} could not be matched between the merged parts of this "
    "log. If one is in several parts, these figures look surer than they are.",
    "unused_clusters": "Rows that share a {names:quoted and} are taken to be independent, so these figures "
    "may look surer than they are. Pass it as “cluster” to allow for that.",
    "selective_labels": "Cases without a {names:quoted and} were left out, though which have one depends "
    "on a model's answer, so these figures may be far off.",
    "default_after_review": "Cases that nobody reviewed are given a default {names:quoted and}, which "
    "hides misses and favours the model whose alarms were reviewed.",
    "unpaired_labels": "Which cases have a label may depend on another model's answer, and some figures "
    "cannot allow for that.",
    "labels_follow_scores": "The labelled cases seem to have been picked by {names:quoted and}, and are "
    "taken for a random sample, so these figures may be far off.",
    "uneven_weights": "{names:quoted and} varies among cases that were sampled alike, and is used as it "
    "stands.",
    "unused_weights": "The cases look like a sample that favours some, and {names:quoted and} is not used, "
    "so these figures may be far off.",
    "weighted_twice": "{names:quoted and} seems to allow already for the cases without a label, and they "
    "are allowed for again, so these figures may be far off.",
    "better_threshold.held_out": "With its cut-off at {cut:exact}, {model:model} would catch about {tp:n} "
    "with {fp:n} false {fp:alarm|alarms}, against {logged_tp:n} with {logged_fp:n} {remark.logged}.",
    "better_threshold.optimistic": "With its cut-off at {cut:exact}, {model:model} would catch {tp:n} with "
    "{fp:n} false {fp:alarm|alarms}, against {logged_tp:n} with {logged_fp:n} {remark.logged}. That is "
    "optimistic, since the same cases chose the cut-off.",
    "weak_slice.all": "Where {slice}, {model:model} gets {right:n} of {cases:n} right ({rate:0%}), against "
    "{elsewhere:0%} elsewhere.",
    "weak_slice.misses": "Where {slice}, {model:model} finds {right:n} of {cases:n} {label:label} "
    "{cases:case|cases} ({rate:0%}), against {elsewhere:0%} elsewhere.",
    "weak_slice.false_alarms": "Where {slice}, {model:model} wrongly answers {named:label} in {errors:n} of "
    "{cases:n} cases; at its rate elsewhere that would be {expected:2}.",
    "trend.falls": "The {title} of {model:model} falls over time: from {before:v} in the first third of "
    "the log to {after:v} in the last, which starts on {since:period}.",
    "trend.rises": "The {title} of {model:model} rises over time: from {before:v} in the first third of "
    "the log to {after:v} in the last, which starts on {since:period}.",
    "fold_missing_class": "{missing_from:n} of {folds:n} folds {missing_from:has|have} no case of "
    "{label:label}, so pooled figures are safer than fold means.",
    "few_examples.one": "{label:label} has only {n:n} {kind}{n:case|cases}, so its figures are rough.",
    "few_examples.many": "{classes:n} classes have fewer than {least} {kind}cases ({label:label} has {n:n}), "
    "so their figures are rough.",
    "metrics_disagree": "The metrics disagree on the best model: {sides:list}.",
    "metrics_disagree.side": "{model:model} by {titles:words and}",
    "imbalanced": "{majority_share:%} of the cases are {label:label} and {rarest_share:%} are "
    "{rarest:label}, so accuracy says little about the rarer one.",
}

_FRONT = {
    "lead.consequence": "What it means",
    "lead.accuracy": "Why not accuracy",
    "lead.hamming": "Why not Hamming loss",
    "lead.prevalence": "In real use",
    "lead.fair": "Accuracy",
    "lead.confidence": "How sure",
    "lead.assumptions": "Assumptions",
    "lead.trend": "Over time",
    "lead.weak": "Weak spot",
    "failed": "Not every gate held",
    "lead.next": "Next step",
    "lead.warnings": "Take care",
    "alone": "{model:Model} catches {caught:n} of {cases:n} {labels:labels or} {cases:case|cases}",
    "alone.estimated": "{model:Model} catches an estimated {caught:n} of {cases:n} {labels:labels or} "
    "{cases:case|cases}",
    "alone.classes": "{model:Model} gets {accuracy:0%} right, and is weakest on {labels:labels or}",
    "alone.tags": "{model:Model} finds {caught:n} of {cases:n} {cases:tag|tags}",
    "alone.perfect": "{model:Model} gets all {total:n} cases right",
    "cases": "{n:case|cases}",
    "predictions": "{n:prediction|predictions}",
    "scope": "{models}; {mix}.",
    "scope.leader": "{models}. For {model:model}, {mix}.",
    "scope.one": "One model, {n:n} {unit}",
    "scope.same": "{models:n} models, the same {n:n} {unit}",
    "scope.each": "{models:n} models, {n:n} {unit} each",
    "scope.sizes": "{models:n} models, with {low:n} to {high:n} {unit} each",
    "scope.different": "{models:n} models, each with its own {n:n} {unit}",
    "mix.share": "{cases:n} ({share:%}) {cases:is|are} {labels:labels or}",
    "mix.weighted": "{share:%} of the weight is on {labels:labels or}",
    "mix.estimated": "about {cases:n} ({share:%}) are {labels:labels or}",
    "mix.tags": "they carry {cases:n} {cases:tag|tags} of {classes:n} {classes:label|labels}",
    "mix.classes": "there {classes:is|are} {classes:n} {classes:class|classes}",
    "repeats": "Each case was scored in {repeats:n} repeats, and counts cover them all.",
    "repeats.uneven": "A case was scored in up to {repeats:n} repeats, and counts cover them all.",
    "clusters": "Rows that share a {column:quoted} are not independent, and every range allows for that.",
    "silent": "{model:Model} gives no answer in {silent:n} {silent:case|cases} ({share:%}), which "
    "{silent:counts as a miss|count as misses}.",
    "reweighted": "The cases are reweighted to a prevalence of {share:%}, and every range rests on the real "
    "counts.",
    "steps": "Of all its errors, {near:n} {near:is|are} one grade off and {far:n} {far:is|are} further.",
    "weakest.silent@multilabel": "{model:Model} is weakest on {label:label}: it finds {caught:n} of "
    "{cases:n}.",
    "weighted": "Counts below are sums of weights.",
    "labelled": "Only {n:n} {n:case has|cases have} a label.",
    "estimated": "Counts below are rounded estimates for the whole log.",
    "random_labels": "Within each kind of case, the labelled ones are assumed to be a random sample.",
    "unknown": "Any of them could be right or wrong, so a figure that depends on them has only a range.",
    "chart.bounds": "What the labels show so far",
    "chart.bounds.note": "Lines are 95% intervals, for any truth of the cases without a label.",
    "catches": "{model:Model} catches {caught:n} of {cases:n}, with {false_alarms:n} false "
    "{false_alarms:alarm|alarms}",
    "catches.about": "{model:Model}{remark} catches about {caught:n} of {cases:n}, with about "
    "{false_alarms:n} false {false_alarms:alarm|alarms}",
    "errors": "It misses {missed:n} and raises {false_alarms:n} false {false_alarms:alarm|alarms}, so "
    "{right:0%} of its alarms are right",
    "rival": "{model:model}{remark} catches {caught:n} of {cases:n}, with {false_alarms:n}",
    "right": "{model:Model} gets {correct:n} of {total:n} right",
    "right.rival": "{model:model} gets {correct:n} of {total:n}",
    "weakest": "{model:Model} is weakest on {label:label}: it finds {caught:n} of {cases:n}, and most often "
    "takes the rest for {others:labels or}.",
    "weakest.silent": "{model:Model} is weakest on {label:label}: it finds {caught:n} of {cases:n}, and most "
    "often gives no answer for the rest.",
    "at_cutoff": " at a cut-off of {cut:exact}",
    "accurate.one": "{model:Model} ({accuracy:%}{when})",
    "accurate.many": "The most accurate model, {model:model} ({accuracy:%}{when}),",
    "balanced.one": "The classes are close enough in size for its {accuracy:%}{when} to be a fair summary.",
    "balanced.many": "The classes are close in size, and accuracy picks the same leader: {model:model}, "
    "with {accuracy:%}{when}.",
    "balanced.tilted": "{model:Model} is {accuracy:%} accurate{when}; always answering {label:label} would "
    "already be {guess:%}.",
    "balanced.misranks": "{who} is not the best on {metric}, which prefers {leader:model}{own}.",
    "guess": "Always answering {label:label} is {guess:%} accurate{whose} and finds nothing else.",
    "fault": "{who} {fault}.",
    "fault.no_better": "is no better than that and {fault}",
    "fault.never": "never finds {labels:labels or}",
    "fault.misses": "misses {missed:n} of {cases:n}",
    "fault.leans": "finds {common:%} of {label:label} and {rest:%} of the rest",
    "prefers": "{metric:Text} prefers {model:model}{remark}.",
    "prefers.pays": "{metric:Text} prefers {model:model}{remark}, which pays with {ours:n} false "
    "{ours:alarm|alarms} against {theirs:n}{other}.",
    "range": "The true {rate} of {model:model}{remark} could be {span}.",
    "range.few": "With only {cases:n} {cases:case|cases}, the true {rate} of {model:model}{remark} could be "
    "{span}.",
    "range.few_to_catch": "With only {cases:n} {cases:case|cases} to catch, the true {rate} of "
    "{model:model}{remark} could be {span}.",
    "range.picked": "Allowing for its being picked as the best of {models:n}, the true {rate} of "
    "{model:model}{remark} could be {span}.",
    "full_name": "{model:Model} is short for {name}.",
    "rate.catch": "catch rate",
    "rate.accuracy": "accuracy",
    "cost": "One miss counts as {cost:exact} false {cost:alarm|alarms}.",
    "ranked": "No costs were given. The yardstick is {metric}, which rewards {meaning:text}{scope}.",
    "ranked.macro": ", and counts every class equally",
    "ranked.weighted": ", and counts each class by its size",
    "ranked.micro": ", and counts every case equally",
    "ranked.class": " (the class is {label:label})",
    "ranked.all": "",
    "break_even.more": "{model:Model}{own} beats {rival:model}{remark} if a miss costs more than {cost:2} "
    "false {cost:alarm|alarms}.",
    "break_even.less": "{model:Model}{own} beats {rival:model}{remark} if a miss costs less than {cost:2} "
    "false {cost:alarm|alarms}.",
    "break_even.always": "On these cases {model:model}{own} beats {rival:model}{remark} whatever a miss "
    "costs.",
    "logged": "{remark.logged:Text}, {model:model} misses {missed:n} and raises {false_alarms:n} false "
    "{false_alarms:alarm|alarms}.",
    "at_logged": "{remark.logged:Text}, {text:text}",
    "approximate": "Scores were counted in bins, so figures from them are approximate.",
    "never": "{model:Model} never finds {labels:labels or}.",
    "hint.score": "Column {column:quoted} looks like a score: pass it as “score” to weigh other cut-offs.",
    "hint.id": "Column {column:quoted} looks like an id: pass it as “id” for a sharper comparison.",
    "always": "Always {label:label}",
    "base_rate": "The base rate as every score",
    "own_cases": "on the cases of {model:model}",
    "chart.flat": "Accuracy barely tells them apart; the share of {labels:labels and} that they catch does",
    "chart.beside": "Accuracy, beside the share of {labels:labels and} caught",
    "chart.range": "The share of {labels:labels and} that could truly be caught",
    "chart.classes": "The classes that {model:model} finds least often",
    "chart.classes@multilabel": "The labels that {model:model} finds least often",
    "table.tags": "Caught, missed and false alarms count tags, over all labels.",
    "table": "The models side by side",
    "table.one": "The model beside a guess",
    "table.class": "Caught, missed and false alarms are for {label:label}.",
    "table.shared": "Each row is of all that model's cases. The ranking rests on the {n:n} that "
    "{model:model} and {rival:model} share, where {metric} is {value:v} against {rival_value:v}.",
    "table.weakest": "{label:class}: {caught:n} of {cases:n} found",
    "table.taken_for": "taken for {others:labels or}",
    "table.rare": "Caught means given the right one of {labels:labels and}. A false alarm is a case of "
    "{label:label} taken for another class.",
}

_NEXT = {
    "best": "Put {model:model} into use as it is.",
    "label": "To narrow the ranges, label more of the cases where {where}, picked at random.",
    "best.cutoff": "Set the cut-off of {model:model} to {cut:exact}, and put it into use.",
    "only_model": "If these errors are acceptable, use {model:model} as it is.",
    "only_model.cutoff": "Set the cut-off of {model:model} to {cut:exact}, and use it if these errors are "
    "acceptable.",
    "workload": "On cases like these, expect it to answer {label:label} for about {flagged:n} in {among:n}.",
    "class": "Look first at {label:label}, where it is weakest.",
    "slice": "Look first at the weak spot named above.",
    "silence": "Decide what an unanswered case costs. If it is as bad as a wrong answer, rank by accuracy; "
    "if not, put {model:model} into use.",
    "at_goal": "Use {model:model} at a cut-off of {cut:exact}, which is set for the goal. There it catches "
    "{caught:n} of {cases:n}, with {false_alarms:n} false {false_alarms:alarm|alarms}.",
    "scores": "Use the scores of {model:model}, but check its answers first: {metric} does not judge them.",
    "cutoff_first": "Move the cut-off first: at {cut:exact}, the {metric} of {model:model} goes from "
    "{old:v} to {new:v}, which is more than its lead.",
    "trade": "One catches far more and pays in false alarms, so choose by what a miss costs.",
    "retrained": "Compare the models again when they are retrained.",
    "failed": "Find out what changed in the model, its inputs or its truth.",
    "alarmed": "Find the cause of the alert at the top before relying on these figures.",
}

_SECTIONS = {
    "accuracy.topic": "Why accuracy misleads",
    "accuracy.who.many": "The most accurate model",
    "accuracy.heading.never": "{who} never finds {labels:labels or}",
    "accuracy.heading.no_better": "{who} is no more accurate than always answering {label:label}",
    "accuracy.heading.imbalanced": "{share:%} of the cases are {label:label}, and accuracy leans on them",
    "accuracy.heading.misranks": "Accuracy picks {model:model}, but {metric} picks {leader:model}",
    "accuracy.text": "Accuracy counts every case alike, so a class can earn no more points than its share. "
    "Ignoring {rarest:label} altogether would cost at most {points:v} of the 100.",
    "accuracy.points": "Where the accuracy of {model:model}{remark} comes from",
    "accuracy.winners.disagree": "The winner depends on the metric",
    "accuracy.winners.agree": "One model wins on all of these metrics",
    "accuracy.tie": "tied with {n:n} more",
    "rewards.macro": "; every class counts equally",
    "rewards.weighted": "; large classes count most",
    "rewards.micro": "; every case counts equally",
    "tags.topic": "Why Hamming loss misleads",
    "tags.heading.beaten": "By Hamming loss, never tagging anything is no worse than {model:model}",
    "tags.heading.flattered": "Never tagging anything already gets {right:%} of the decisions right",
    "tags.text": "Each of {total:n} cases needs a yes or a no for each of {labels:n} {labels:label|labels}. "
    "Only {tags:n} of those {decisions:n} decisions ({share:%}) {tags:is|are} a yes, and Hamming loss "
    "counts every decision alike. So it rewards silence, and a model that finds rare tags pays for each try.",
    "tags.lesson": "Never tagging anything gets {right:%} of the yes-or-no decisions right, a Hamming loss "
    "of {guess:v}, and finds nothing. The loss of {model:model} is {value:v}.",
    "tags.lesson.beaten": "Never tagging anything finds nothing, yet its Hamming loss is {guess:v}: no "
    "worse than the {value:v} of {model:model}.",
    "front.always@multilabel": "No tags",
    "tags.beside": "Decisions that are right, beside the tags found",
    "prevalence.topic": "Prevalence",
    "prevalence.heading": "If 1 case in 100 is {label:label}, {value:0%} of the alarms are right",
    "prevalence.text": "The two classes are almost equal in size, as they are when a test set is balanced "
    "on purpose. The share of cases caught carries over to real use. {metric.precision:Text} does not: the "
    "rarer {label:label} is, the more false alarms come with each catch.",
    "prevalence.warning": "Half of these cases are {label:label}, and {metric.precision} depends on the "
    "real share. It is {at_2:0%} here, and would be {at_10:0%} at 1 in 10, {at_100:0%} at 1 in 100, and "
    "{rare} ({span}) at 1 in 1,000.",
    "prevalence.table": "The {metric.precision} of {model:model}{remark}, by the share of {label:label}",
    "prevalence.logged": "In this log",
    "prevalence.one_in": "1 in {n:n}",
    "label_cutoffs.heading.none": "No label of {model:model} does much better at another cut-off",
    "label_cutoffs.heading.held_out": "With their own cut-offs, {n:n} of {tried:n} {tried:label|labels} did "
    "better on held-out folds",
    "label_cutoffs.heading.optimistic": "With their own cut-offs, {n:n} of {tried:n} {tried:label|labels} "
    "might do better",
    "label_cutoffs.text": "One cut-off seldom suits every label. Each of these gives its label the best F1, "
    "and gains it 0.01 or more.",
    "label_cutoffs.table": "{remark.logged:Text}, and at each label's best cut-off, for {model:model}",
    "lead.topic": "Is the lead real?",
    "lead.heading.real": "The lead of {model:model} is larger than chance would give",
    "lead.heading.unconfirmed": "The cases favour {model:model}, but the folds do not confirm it",
    "lead.heading.chance": "The gap between {model:model} and {rival:model} could be chance",
    "lead.heading.not_comparable": "The gap between {model:model} and {rival:model} may come from their "
    "cases",
    "lead.heading.equivalent": "Any gap between {model:model} and {rival:model} is under {margin:exact}",
    "lead.heading.too_few": "There are too few cases to tell {model:model} from {rival:model}",
    "lead.heading.no_skill": "Any lead of {model:model} means little, since it is not shown to beat a guess",
    "lead.not_comparable": "No test allows for the models' cases being unlike, so a small p-value proves "
    "nothing here.",
    "lead.by_cutoff": "If the cut-off of {rival:model} is tuned too, the gap could be chance.",
    "lead.seeds": "The repeats differ by more than their cases explain, as training seeds do, and the test "
    "allows for that.",
    "lead.text.higher": "A difference above zero favours {model:model}. A p-value under 0.05 means that "
    "equal models would seldom differ so much.",
    "lead.text.lower": "A difference below zero favours {model:model}. A p-value under 0.05 means that equal "
    "models would seldom differ so much.",
    "lead.holm": "The leader must beat every rival after Holm's adjustment, so a large field cannot crown a "
    "lucky one.",
    "lead.no_ids": "The log does not pair the models' cases; an id column would allow a sharper test.",
    "lead.not_paired": "The cases could not be paired for this metric, so a weaker test stands in.",
    "lead.chart": "Difference in {metric}: {model:model}{remark} minus each rival",
    "lead.tested_on.paired": "{n:n} paired {unit}",
    "lead.tested_on.unpaired": "unpaired cases",
    "lead.tested_on.folds": "folds: won {won:n} of {folds:n}",
    "lead.tested_on.none": "nothing",
    "lead.adjusted": "Holm {p:p}",
    "lead.methods": "Lines are 95% intervals; the p-value decides. Tests: {methods}. A test on cases asks "
    "whether the lead would hold on new cases; one on folds, which compares their means, also after "
    "retraining.",
    "leaderboard.topic": "Leaderboard",
    "leaderboard.topic.names": "Names",
    "leaderboard.heading.names": "This report uses short names for the models",
    "leaderboard.heading.open": "{contenders:Text} may be the best",
    "leaderboard.heading.clear": "{model:Model} is the only one of {all:n} models that may be the best",
    "leaderboard.heading.unjudged": "The order of these {all:n} models shows little",
    "leaderboard.table": "The models in order of {metric}",
    "leaderboard.contender": "Yes",
    "leaderboard.beaten": "No",
    "leaderboard.unskilled": "No skill shown",
    "leaderboard.picked": "The leader's, {low:v} to {high:v}, allows for its having been picked.",
    "leaderboard.more": "These may be the best too: {models:list}.",
    "leaderboard.key": "Full names",
    "metrics.topic": "Metrics",
    "metrics.heading.many": "{model:Model} is first on {won:n} of {all:n} metrics{when}",
    "metrics.heading.apart": "Each model's figures are of its own cases",
    "metrics.heading.one": "{metric:Text} is {value:v}{when}, and could be {low:v} to {high:v}",
    "metrics.heading.bare": "{metric:Text} is {value:v}{when}",
    "metrics.when_logged": " {remark.logged}",
    "metrics.of": "of {label:label}",
    "metrics.table.classes": "Over all classes",
    "metrics.table.classes@multilabel": "Over all labels",
    "metrics.table.class": "For {label:label}",
    "metrics.note": "Under each figure is its 95% interval.",
    "metrics.unpicked": "These do not allow for the leader's having been picked.",
    "metrics.seeds": "It allows for how much the repeats differ.",
    "metrics.heavy_weights": "Some are wide, since a case may stand for many, and one that the sample "
    "missed could be ranked badly.",
    "metrics.seen_classes": "An average over classes is of those in the log; rarer ones may be absent.",
    "metrics.bold": "The best is bold.",
    "metrics.chosen": "A model that logged only scores is shown at the cut-off chosen for it.",
    "folds.topic": "Folds",
    "folds.heading": "The {metric} of {model:model}{remark} runs from {low:v} to {high:v} over {folds:n} "
    "folds",
    "folds.heading.flat": "The {metric} of {model:model}{remark} is {low:v} in all {folds:n} folds",
    "folds.dots": "{metric:Text} in each fold",
    "folds.dots.note": "Rings are folds, and the dot is their mean.",
    "folds.name": "{fold:short}",
    "folds.name.repeat": "{repeat:short}, fold {fold:short}",
    "folds.table": "Each fold's {metric}",
    "folds.table.alone": "Each fold's results",
    "folds.table.note": "The fold mean averages the rows above it; the pooled value counts all cases "
    "together.",
    "folds.moved": "A moved cut-off was chosen anew for each fold, on the others.",
    "classes.topic": "Classes",
    "classes.heading": "{model:Model}{remark} finds {caught:n} of {cases:n} {label:label} "
    "{cases:case|cases}, and most often takes the rest for {others:labels or}",
    "classes.heading.two": "{model:Model}{remark} is weakest on {label:label}: it finds {caught:n} of "
    "{cases:n}",
    "classes.heading.silent": "{model:Model}{remark} finds {caught:n} of {cases:n} {label:label} "
    "{cases:case|cases}, and most often gives no answer for the rest",
    "classes.heading.two.silent": "{model:Model}{remark} is weakest on {label:label}: it finds {caught:n} of "
    "{cases:n}, and most often gives no answer for the rest",
    "classes.heading.perfect": "{model:Model} makes no error on these cases",
    "classes.topic.labels": "Labels",
    "classes.heading.silent@multilabel": "{model:Model} is weakest on {label:label}: it finds {caught:n} of "
    "{cases:n}",
    "classes.heading.all_found": "{model:Model} finds every tag of these cases",
    "classes.table": "Each class for {model:model}{remark}, worst first",
    "classes.table@multilabel": "Each label for {model:model}, worst first",
    "classes.note": "{metric.recall:Text}, drawn with its 95% interval, is the share of a class that is "
    "found. {metric.precision:Text} is how often naming the class is right.",
    "classes.never_true": "(never occurs)",
    "classes.never_predicted": "(never predicted)",
    "classes.confusions": "The commonest errors of {model:model}{remark}",
    "matrix.title": "What {model:model}{remark} answers",
    "matrix.across": "Predicted class",
    "matrix.down": "True class",
    "matrix.number": "#{n}",
    "matrix.numbered": "{name} {number}",
    "matrix.other": "Rest",
    "matrix.no_answer": "None",
    "matrix.note": "Shading is the share of the row. Right answers are bold.",
    "matrix.cut": "These are the {shown:n} most confused of {all:n} classes.",
    "cutoff.topic": "Cut-off",
    "cutoff.set": "at",
    "cutoff.lowered": "lowered to",
    "cutoff.raised": "raised to",
    "cutoff.heading.set": "At a cut-off of {cut:exact}, {model:model} catches {caught:n} of {cases:n}",
    "cutoff.heading.lowered": "At a cut-off of {cut:exact}, {model:model} catches {caught:n} of {cases:n} "
    "instead of {was_caught:n}",
    "cutoff.heading.raised": "At a cut-off of {cut:exact}, {model:model} raises {false_alarms:n} false "
    "{false_alarms:alarm|alarms} instead of {was_false_alarms:n}",
    "cutoff.heading.kept": "Leave the cut-off of {model:model} alone: no other is clearly better",
    "cutoff.heading.none": "For {metric}, no cut-off of {model:model} does better than flagging nothing",
    "cutoff.heading.ranked": "For {metric}, {model:model} would cut at {cut:exact} and catch {caught:n} of "
    "{cases:n}",
    "cutoff.text": "A case is called {label:label} when its score reaches the cut-off. A lower one catches "
    "more, and raises more false alarms.",
    "cutoff.held_out": "Counts at a new cut-off come from folds that had no say in choosing it.",
    "cutoff.optimistic": "Counts at a new cut-off are optimistic, since the same cases chose it.",
    "cutoff.fixed": "The verdict moves no cut-off; others could change it.",
    "cutoff.table": "What each cut-off would do",
    "cutoff.table.note": "The bold rows are the ones that page 1 shows.",
    "cutoff.table.held_out": "Each fold had its own cut-off, so these counts are not exactly those of the "
    "rule shown, and another row may beat the best one by chance.",
    "cutoff.logged": "{remark.logged:Text}",
    "cutoff.best": "Best for {metric}",
    "cutoff.target.recall": "To catch {share:0%}",
    "cutoff.target.precision": "To be right in {share:0%} of alarms",
    "cutoff.rule": "{cut:exact} or more",
    "cutoff.nothing": "flag nothing",
    "cutoff.unreachable": "no cut-off reliably does",
    "curves.value": "{model:model}\u00a0{value:v}",
    "curves.recall": "Share caught ({metric.recall})",
    "curves.precision": "Alarms that are right ({metric.precision})",
    "curves.fpr": "False alarm rate",
    "curves.pr": "{metric.precision:Text} against {metric.recall}",
    "curves.pr.alt": "Curves of {metric.precision} against {metric.recall}. Average precision: {values}.",
    "curves.pr.note": "Higher is better. Average precision: {values}.",
    "curves.roc": "ROC curve",
    "curves.roc.alt": "ROC curves. Area under each: {values}.",
    "curves.roc.note": "Area under the curve: {values}.",
    "curves.mean_score": "Mean score",
    "curves.rate": "Share that came true",
    "curves.calibration": "Calibration",
    "curves.calibration.alt": "Calibration curves. Calibration error: {values}.",
    "curves.calibration.note": "On the diagonal, scores come true as often as they say. The calibration "
    "error of {model:model} is {error:2}; exactly right scores would show about {noise:2} on as many cases.",
    "curves.cutoff": "Cut-off",
    "curves.misses": "Misses",
    "curves.false_alarms": "False alarms",
    "curves.errors": "Errors of {model:model} by cut-off",
    "curves.errors.alt": "{title}: misses rise and false alarms fall as the cut-off rises.",
    "curves.errors.note": "On all cases, with none held out.",
    "slices.topic": "Slices",
    "slices.heading": "{model:Model} does worse where {slice}",
    "slices.heading.none": "No slice is weaker than chance would explain",
    "slices.heading.scores": "With scores alone, slices are shown but not tested",
    "slices.text": "The search covers {names:quoted and}{names:|, alone and in pairs}. A slice is held "
    "against the same classes elsewhere, and is weak only beyond noise, allowing for the number searched.",
    "slices.unsearched": "No value of {names:quoted or} is common enough to search.",
    "slices.weak": "The weak slices",
    "slices.weak.note": "Expected errors are at the rate elsewhere.",
    "slices.errors": "Any error",
    "slices.misses": "Misses of {label:label}",
    "slices.false_alarms": "False alarms of {label:label}",
    "slices.among": "of {cases:n}",
    "slices.gaps": "Gaps between the groups of {name:short}, for {model:model}",
    "slices.gaps.note": "Under each gap is its 95% interval, which allows for having picked the extremes. "
    "Gaps beyond noise are bold.",
    "slices.accuracy": "Accuracy",
    "slices.recall": "Share of {label:label} found",
    "slices.chart": "{measure:Text} by {name:short}, for {model:model}",
    "time.topic": "Over time",
    "time.heading": "No steady change is shown in the {metric} of {model:model}",
    "time.heading.falls": "The {metric} of {model:model} falls over time",
    "time.heading.rises": "The {metric} of {model:model} rises over time",
    "time.text.hour": "The log has cases in {n:n} {n:hour|hours}.",
    "time.text.day": "The log has cases on {n:n} {n:day|days}.",
    "time.text.week": "The log has cases in {n:n} {n:week|weeks}.",
    "time.text.month": "The log has cases in {n:n} {n:month|months}.",
    "time.runs": "Bad periods may come in runs, and the figures for the whole log allow for that.",
    "time.plot": "{metric:Text} over time",
    "time.plot.note": "The band is the 95% interval of each point of {model:model}. Periods without cases "
    "are skipped.",
    "time.plot.pooled": "Each point pools the periods up to the next.",
    "time.plot.moved": "Each model is at the cut-off at which it was ranked.",
    "time.plot.alt": "{title}. {model:Model} starts at {first:v} and ends at {last:v}.",
    "slices.overall": "The black mark is the figure for all slices, {value:%}.",
    "strata.topic": "Which cases have a label",
    "strata.heading.even": "Each label stands for about as many cases as any other",
    "strata.heading.uneven": "One label stands for {least:n} to {most:n} cases",
    "strata.text": "The cases fall into groups, or strata, and the labelled cases of each stand for all of "
    "it. Where a label stands for many, a few errors weigh a lot, and the ranges allow for some that no "
    "label happened to show.",
    "strata.table": "The labels in each group",
    "method.heading.inputs": "What this report rests on",
    "method.intervals.strata": "Intervals of counted metrics resample each stratum, with one more case "
    "where it would matter most (Fay and Feuer). Those of scores come from their influence functions, and "
    "allow for such cases too.",
    "method.topic": "Method",
    "method.heading": "Every figure follows from the counts",
    "method.formulas": "The formulas, with the numbers of {model:model}{remark}",
    "method.more": "and {n:n} more",
    "method.macro": "mean({terms})",
    "method.weighted": "mean({terms}), weighted by cases",
    "method.micro": "the metric of all classes' counts, added up",
    "method.inputs": "Inputs",
    "method.fact.source": "Source",
    "method.fact.columns": "Columns",
    "method.fact.rows": "Rows",
    "method.fact.clusters": "Clusters",
    "method.fact.abstentions": "No answer",
    "method.clusters": "Rows that share a {column:quoted} count together in every interval and test.",
    "method.clusters.cost": "That makes the interval for the {metric} of {model:model} about {wider:2} times "
    "as wide.",
    "method.clusters.no_cost": "That barely widens the interval for the {metric} of {model:model}.",
    "method.clusters.found": "The column was found by its name.",
    "method.clusters.periods": "No column groups the cases, apart from their period.",
    "method.clusters.none": "No column groups the cases, so they are taken to be independent.",
    "method.abstentions": "A miss of the true class, and no false alarm: {answers:words and}.",
    "method.abstentions.blank": "a blank prediction",
    "method.fact.prevalence": "Prevalence",
    "method.fact.positive": "Class of interest",
    "method.fact.predictions": "Predictions",
    "method.fact.versions": "Versions",
    "method.fact.truth": "Truth",
    "method.truth_source": "It was read from {first}{more:| and other files}.",
    "method.truth_size": "It has {n:n} {n:id|ids} in all, and one that no prediction has is not counted.",
    "method.source.memory": "A table passed from Python",
    "method.source.matrix": "Confusion matrices",
    "method.source.files": "{n:n} files, such as {first}",
    "method.role": "{role}: {names:quoted and}",
    "method.counted": "{n:n} counted.",
    "method.none_dropped": "No row lacked a value.",
    "method.fact.excluded": "Set aside",
    "method.excluded.hidden": "{n:n} hidden or marker {n:file|files}: {names}.",
    "method.excluded.other_kind": "{n:n} {n:file|files} of another kind, such as a document, a picture or "
    "code: {names}.",
    "method.excluded.unfinished": "{n:n} temporary or unfinished {n:file|files}: {names}.",
    "method.excluded.link": "{n:n} {n:link|links} to a file that is counted: {names}.",
    "method.excluded.retried": "{n:n} earlier {n:attempt|attempts} at a run that was tried again: {names}.",
    "method.excluded.no_table": "{n:n} {n:file|files} of messages, without the log's columns: {names}.",
    "method.excluded.sheet": "{n:n} other {n:sheet|sheets}: {names}.",
    "method.excluded.title": "{n:n} {n:row|rows} above the header.",
    "method.excluded.blank": "{n:n} blank {n:row|rows}.",
    "method.excluded.repeated_header": "{n:n} {n:repeat|repeats} of the header.",
    "method.excluded.no_id": "{n:n} {n:row|rows} of the truth without an id.",
    "method.fact.scores": "Scores",
    "method.logits": "The class scores were logits or margins. They rank by their softmax, and a cut-off is "
    "in log-odds.",
    "method.predictions.anew": "As logged, but made by cutting the score for {models:and}",
    "method.predictions.cut": "Made by cutting the score",
    "method.predictions.top": "The class with the highest score",
    "method.intervals": "Intervals are Wilson's for unweighted shares and average precision, DeLong's for "
    "ROC AUC, Student's for losses, and otherwise resampled from the counts. They assume that new cases "
    "resemble these.",
    "method.undefined": "An undefined value reads n/a. In an average over classes, an undefined "
    "{metric.precision}, {metric.recall} or F1 counts as 0.",
}

_CHECK = {
    "pass": "Pass: {model:model} may replace {rival:model}",
    "pass.text": "{model:Model} is shown to be better than {rival:model}, or within {margin} of it, "
    "on {metrics:words and}.",
    "fail": "Fail: {model:model} is worse than {rival:model}",
    "fail.text": "{model:Model} is worse on {metrics:words and} by more than the margin of {margin}, "
    "and beyond noise.",
    "slices": "Fail: {model:model} is worse than {rival:model} in part of the log",
    "slices.text": "In the slices below, {model:model} is worse by more than the margin of {margin}, "
    "and beyond noise.",
    "unsure": "Unsure: {model:model} could be worse than {rival:model}",
    "unsure.worse": "Unsure: {model:model} is worse than {rival:model}, perhaps by more than the margin",
    "unsure.text": "These cases neither show nor rule out a drop of more than {margin} in "
    "{metrics:words and}.",
    "apart": "Unsure: this log cannot compare {model:model} with {rival:model}",
    "apart.text": "No metric is judged.",
    "outcome.pass": "Pass",
    "outcome.fail": "Fail",
    "outcome.unsure": "Unsure",
    "examples": "Of {n:n} paired {unit}, {model:model} fixes {fixed:n} and breaks {broken:n}.",
    "examples.labelled": "Of the {n:n} labelled {unit}, {model:model} fixes {fixed:n} and "
    "breaks {broken:n}, but each counts for the rows that it stands for.",
    "partly": "The models do not share all their {unit}: {model:model} has {n:n} and {rival:model} has "
    "{rival_n:n}.",
    "worse": "Slices that got worse",
    "no_worse": "{n:The one slice did not get|None of the slices got} worse beyond noise.",
    "unshared": "The slices are not judged, since the models put the same example in different ones.",
    "unsure_slices": "In {n:n} {n:slice|slices}, a drop is not ruled out either.",
    "needs": "If the two are equally good, about {cases:n} cases in all ({more:n} more) would show it.",
    "needs.repeats": "The repeats differ too much for more cases alone to settle it. If the two are equally "
    "good, about {repeats:n} repeats of each, on {cases:n} cases, would show it.",
    "keep.worse": "{model:Model} is shown to be worse on {metric}, by up to {drop:v}. Keep {rival:model}, "
    "or raise the margin if that drop is acceptable.",
    "keep.out_of_reach": "To rule that out would probably take over {times} times as much data. Keep "
    "{rival:model}, or raise the margin if a drop of up to {drop:v} in {metric} is acceptable.",
    "needs.goal": "No cut-off of a model meets a metric’s goal on these cases. Lower the goal, or add cases.",
    "needs.unknown": "A metric is undefined or untestable on these cases. Add cases of the class that it is "
    "about, or check another.",
    "margin": "{margin:exact} ({metric})",
    "note": "Each end of a range holds at 95%. Predictions are judged {remark.logged}.",
    "note.cut": "Each end of a range holds at 95%. Scores are cut at the given thresholds.",
    "dropped": "{n:n} {n:row|rows} with a missing value {n:was|were} left out.",
}

_METHODS = {
    "wilson": "Wilson",
    "resampled": "bootstrap and Dirichlet, on the cells",
    "stratified": "bootstrap and Dirichlet, within strata",
    "any_truth": "bounds for any truth of the strata without labels",
    "delong": "DeLong",
    "delong_widened": "DeLong, widened for few misranked cases",
    "effective_positives": "Wilson, on the effective positives",
    "curve_bootstrap": "Bayesian bootstrap, with the cut-off found in each draw",
    "mean_loss": "Student's t, on the logarithm of the mean",
    "class_average": "average of the classes' intervals (conservative)",
    "paired.mcnemar": "McNemar's exact test on paired examples",
    "paired.swap": "swap test on paired examples",
    "paired.stratified": "bootstrap of paired examples, within strata",
    "paired.delong": "DeLong's test on paired examples",
    "paired.influence": "influence t-test on paired examples",
    "paired.loss": "t-test on paired examples",
    "folds.nadeau_bengio": "Nadeau-Bengio corrected t-test on folds",
    "unpaired.fisher": "unpaired Fisher's exact test",
    "unpaired.z": "unpaired z-test",
    "unpaired.bootstrap": "unpaired bootstrap",
    "none.undefined": "none: the metric is undefined",
    "none.undefined_for_one": "none: undefined for one of the models",
    "none.goal_not_met": "none: no cut-off meets the goal, or that which does flags nothing",
    "none.no_predictions": "none: no predictions",
    "none.no_labels": "none: a stratum has no label",
    "none.one_class": "none: only one class occurs",
    "none.no_interval": "none: this metric has no interval",
    "none.folds_only": "none: this metric is tested only across folds",
    "allowing": "{method}, allowing for {noises:words and}",
    "allowing.periods": "periods",
    "allowing.clusters": "clusters",
    "allowing.seeds": "differences between repeats",
    "allowing.heavy_weights": "an unseen heavy case",
}

_JOBS = {
    "subject": "[{word}] {name:short} {period}: {key}",
    "title": "{name}, {period}",
    "word.passed": "OK",
    "word.warned": "WARN",
    "word.failed": "FAILED",
    "word.no_data": "NO DATA",
    "word.bad_data": "BAD DATA",
    "word.undelivered": "UNDELIVERED",
    "tag.correction": "correction",
    "tag.recovered": "recovered",
    "key.caught": "caught {caught:n} of {cases:n}",
    "key.right": "{right:n} of {cases:n} right",
    "key.cases": "{cases:n} {cases:case|cases}",
    "key.estimated": "{counts} (estimated)",
    "key.value": "{metric} {value:v}",
    "key.was": ", was {value:v}",
    "key.value.rows": "{metric} {value:n}",
    "key.was.rows": ", was {value:n}",
    "key.volume": "an unusual number of rows",
    "key.dropped": "many rows dropped",
    "key.unchanged": "the data is not new",
    "key.absent": "an earlier failure was not judged",
    "key.lacking": "no usable new data",
    "key.waiting": "no truth is due yet",
    "key.source": "a model has no data",
    "key.slices": "slices not judged",
    "key.truth": "labels are missing",
    "key.lost": "rows were lost",
    "key.time": "a gap in the log",
    "key.slice": "a slice lacks rows",
    "key.class": "a class lacks rows",
    "key.misdated": "rows of another date",
    "key.repeated": "repeated rows",
    "key.skipped": "a file was not read",
    "absent.source": "The job names a source for {model:model}, and it has no rows in this period.",
    "no_slices": "For {model:model}, a gate judged no slice of {column}: each is blank, too small, undefined "
    "or without a baseline.",
    "undefined": "For {model:model}, {metric} is undefined on its {rows:n} {rows:row|rows}, so it was not "
    "judged.",
    "new_slices": "{n:n} {n:slice has|slices have} no baseline yet.",
    "gap.span": "{period} has almost no rows from {first} to {last}, when it usually has some.",
    "gap.day": "{period} has almost no rows on {first}, a day that usually has some.",
    "short.truth": "The truth lists {rows:n} of the period's predictions, where about {usual:n} would be "
    "usual. It may not all have come.",
    "short.source": "{value:short} lists {rows:n} of the period's predictions, where about {usual:n} would "
    "be usual. It may not all have come.",
    "short.prediction": "Of the rows predicted as {value:label}, {rows:n} {rows:has|have} a truth, where "
    "about {usual:n} would be usual. It may not all have come.",
    "short.answered": "{model:Model} gave an answer for {rows:n} {rows:row|rows}, where about {usual:n} "
    "would be usual.",
    "changed_rows": "The period's files have both lost and gained rows since it was judged, so no count of "
    "it is whole.",
    "unseen.warned": "Passed with incomplete data, and not reported until now: {periods:and}.",
    "gate.no_model": "The gated model {model} is absent. The period has {models}.",
    "gate.no_class": "The gated class {label} is absent. The period has {labels}.",
    "gate.no_cases": "The gated class {label} is absent for {model}, so its {metric} cannot be judged.",
    "gate.undefined": "The gated {metric} of {model} is undefined in this period, so it cannot pass.",
    "short.class": "The class {label:label} has {rows:n} {rows:row|rows}{whose}, where about {usual:n} "
    "would be usual.",
    "short.slice": "{slice} has {rows:n} {rows:row|rows}{whose}, where about {usual:n} would be usual.",
    "short.slice.class": "In {slice}, the class {label:label} has {rows:n} {rows:row|rows}{whose}, where "
    "about {usual:n} would be usual.",
    "lasting": "If that change is meant to last, accept it with `baseline = {day}` in a gate. Any `max_drop` "
    "in that gate then compares with that period too.",
    "lost": "{period} has {rows:n} {rows:row|rows} now that its truth is due, and had {before:n} when it "
    "was new.",
    "remains": "Some of the period's files now hold fewer rows than were counted, so the earlier counts "
    "stand.",
    "misdated": "By the column {column:short}, {rows:n} {rows:row is|rows are} not of {period}, the date in "
    "the path.",
    "repeated": "About {share:0%} of the rows repeat another row of the period, and usually almost none do.",
    "seen": "About {share:0%} of the rows were logged before, most of them on {period}.",
    "skipped": "{files:and} {files:was|were} not read, and could hold rows of the period. If not, move such "
    "files, or end `data` with the suffix of the logs.",
    "dropped.class": " of the class {label:label}",
    "dropped.slice": " in {slice}",
    "key.gap": "nothing to judge",
    "tag.missed": "{periods:and} did not pass",
    "key.model": "{model:model} {key}",
    "undelivered": "the report did not reach everyone",
    "passed": "No gate failed.",
    "no_gates": "This job has no gates, so nothing was judged.",
    "recovered": "It has recovered: the period before did not pass.",
    "corrected": "An earlier period has a new outcome: {subject}",
    "corrects": "Correction: the last message about this period said {status}.",
    "no_baseline": "There is no baseline yet{whose}, so {limits:words and} {limits:was|were} not judged; "
    "only a floor or a ceiling could be.",
    "no_baseline.models": " for {models:and}",
    "no_such_baseline": "The job has no counts for {day}, the date that `baseline` names. Name a period "
    "with data.",
    "renamed": "{model:Model} has taken the place of {old:model}, and is judged against its baseline.",
    "absent.failing": "{model:Model} was failing, and is absent from this period, so it has not recovered.",
    "absent.failing.slice": "For {model:model}, {slice} was failing, and could not be judged in this "
    "period, so it has not recovered.",
    "too_small": "{n:n} {n:slice was|slices were} too small to judge.",
    "volume": "{period} has {rows:n} {rows:row|rows}{whose}, where {usual:n} {usual:is|are} usual{like}.",
    "volume.model": " of {model:model}",
    "like.day": " for that day of the week",
    "like.week": " for a week",
    "like.month": " for a month",
    "dropped": "{dropped:n} of {rows:n} rows{which} ({share:%}) {dropped:lacks|lack} a value, and "
    "{dropped:was|were} dropped.",
    "missing": "{n:n} {n:row lacks|rows lack} a value in {columns}. Fill them in, allow the truth a longer "
    "lag, or leave them out with {fix}.",
    "no_truth": "No id of this period is in `truth_from`. Check that the truth has arrived, and that both "
    "spell their ids alike.",
    "waiting": "The logs start after {period}, so no truth is due yet, and gates that need it were not "
    "judged.",
    "gap": "{period} had no usable data, as was reported then, so gates that need its truth were not judged.",
    "of_period": "{period}: {text}",
    "rows": "the number of rows",
    "metric_in": "{metric} in {slice}",
    "metric_on": "{metric} on {period}",
    "check.changed": "For {model:model}, {metric} went from {baseline:v} to {value:v}: a change of over "
    "{limit:0%}, and beyond the usual variation.",
    "limit.max_change": "a change under {limit:0%}",
    "result.changed": "Failed: a real change",
    "metric_of": "{metric} of {label:label}",
    "check.below_min": "For {model:model}, {metric} is {value:v}, under its floor of {limit:exact}.",
    "check.above_max": "For {model:model}, {metric} is {value:v}, over its ceiling of {limit:exact}.",
    "check.dropped": "For {model:model}, {metric} went from {baseline:v} to {value:v}: worse by at least "
    "{limit:exact}, and beyond noise.",
    "check.within_noise": "For {model:model}, {metric} went from {baseline:v} to {value:v}, which is "
    "within sampling noise and the usual variation.",
    "no_data.since": "No new data since {period}.",
    "no_data.ever": "No data has arrived yet.",
    "no_match": "No file matches {pattern}.",
    "too_few_rows": "The period has {rows:n} {rows:row|rows}, and min_rows asks for {least:n}.",
    "duplicate": "{copy} is a duplicate of {first}, so it was counted once.",
    "undated": "{n:n} {n:row|rows} of {file} had no date and {n:was|were} left out.",
    "absent": "{model:Model} is usually judged, and is absent from this period.",
    "unchanged": "The data, or a file of it, is identical to that of {period}.",
    "unseen": "Not passed earlier, and not reported until now: {periods:and}.",
    "refused_before": "The mail server refused the last report for {to:and}.",
    "attached": "The attached PDF has the details.",
    "unit.day": "days",
    "unit.week": "weeks",
    "unit.month": "months",
    "limit.min": "at least {limit:exact}",
    "limit.max": "at most {limit:exact}",
    "limit.max_drop": "a drop under {limit:exact}",
    "result.passed": "Passed",
    "result.within_noise": "Passed: the change is within noise",
    "result.no_baseline": "Not judged: no baseline yet",
    "result.below_min": "Failed: too low",
    "result.above_max": "Failed: too high",
    "result.dropped": "Failed: a real drop",
    "gate_line": "{metric:Text}, for {model:model}: {value} ({limits}). {result}.",
    "history.topic": "History",
    "history.heading": "{passed:n} of the last {periods:n} {unit} passed{warned}{unjudged}",
    "history.unjudged": "; {n:n} {n:was|were} not judged",
    "history.warned": ", {n:n} of them with a warning",
    "history.heading.first": "The history starts with {period}",
    "history.gates": "The gates in this period",
    "history.plot": "{metric:Text}, for {model:model}",
    "history.alt": "{title}: between {low:v} and {high:v}, and now {value:v}.",
    "history.note": "The band is the 95% interval, rings are failures, and gaps are periods without data.",
}

_QUESTIONS = {
    "front.scope@right-or-wrong": "{models}.",
    "front.scope.leader@right-or-wrong": "{models}.",
    "front.predictions@right-or-wrong": "{n:answer|answers}",
    "front.repeats.uneven@right-or-wrong": "A question was put up to {repeats:n} times, and counts cover all "
    "the answers.",
    "front.repeats@right-or-wrong": "Each question was put {repeats:n} times, and counts cover all the "
    "answers.",
    "front.silent@right-or-wrong": "{model:Model} has no grade for {silent:n} {silent:question|questions} "
    "({share:%}), which {silent:counts|count} as wrong.",
    "verdict.only_model@right-or-wrong": "{model:Model} gets {value:%} of the questions right",
    "verdict.skill.ahead@right-or-wrong": "There is no other model to compare it with.",
    "verdict.skill.some_classes@right-or-wrong": "There is no other model to compare it with.",
    "verdict.too_few.none@right-or-wrong": "No question has any weight.",
    "verdict.too_few.advice@right-or-wrong": "Add at least {more:n} more {more:question|questions}, and "
    "judge again. It takes about 100 to know an accuracy to within 10 points.",
    "verdict.not_comparable.dropped.advice@right-or-wrong": "Grade both on the same questions, or count "
    'blank grades as wrong with missing="abstain".',
    "finding.few_examples.one@right-or-wrong": "There {n:is|are} only {n:n} {kind}{n:question|questions}, so "
    "the figures are rough.",
    "next.only_model@right-or-wrong": "Read the answers that it gets wrong, and decide whether they are "
    "acceptable.",
    "next.best@right-or-wrong": "Choose {model:model} for questions like these.",
    "slices.text@right-or-wrong": "The search covers {names:quoted and}{names:|, alone and in pairs}. A "
    "slice is held against the other questions, and is weak only beyond noise, allowing for the number "
    "searched.",
    "slices.errors@right-or-wrong": "Wrong answers",
    "method.abstentions@right-or-wrong": "A blank grade counts as wrong.",
    "method.intervals@right-or-wrong": "Intervals are Wilson's, widened where questions are not independent "
    "or not of equal weight.",
    "method.undefined@right-or-wrong": "They assume that new questions resemble these.",
    "column.cases@right-or-wrong": "Answers",
    "column.right": "Right",
    "column.wrong": "Wrong",
    "column.answers": "Answers",
    "column.shared": "Both answered",
    "column.fixed": "Fixed",
    "column.broken": "Broken",
    "questions.assumption": "Each answer is taken to be right or wrong as it was graded.",
    "questions.chart": "{metric:Text}, and how far it could be off",
    "questions.counts": "Right and wrong answers",
    "questions.topic": "Question by question",
    "questions.heading": "{model:Model} fixes {fixed:n} of the answers of {rival:model}, and breaks "
    "{broken:n}",
    "questions.differences": "Where {model:model} and each rival differ",
    "questions.differences.note": "Fixed means that only the leader is right, and broken that only the rival "
    "is. The test rests on these two.",
    "questions.tasks.topic": "Tasks",
    "questions.tasks.heading": "By {name:short}, {model:model} is first or level in {won:n} of {all:n}",
    "questions.tasks": "The share of right answers by {name:short}",
    "questions.tasks.note": "The largest come first. The best of each row is bold, though a small gap may be "
    "chance.",
}

WORDS_FOR_A_CASE = {"right-or-wrong": (r"(?<![{\w])(?:case|example)(s?)\b", r"question\1")}
"""For a task, a pattern and what replaces it in every sentence. The name of a field stays."""

SENTENCES = with_prefixes(
    {
        "column.": _COLUMNS,
        "verdict.": _VERDICTS,
        "finding.": _FINDINGS,
        "front.": _FRONT,
        "next.": _NEXT,
        "check.": _CHECK,
        "stats.": _METHODS,
        "job.": _JOBS,
        "": _WORDS | _SECTIONS | _QUESTIONS,
    }
)
