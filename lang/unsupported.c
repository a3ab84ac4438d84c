#include "lang/unsupported.h"

#include "lib/base/span.h"

#include <string.h>

static const struct {
    const char *name, *advice;
} unsupported[] = {
    {"autoDiff", "it needs lineage traces, which are not kept"},
    {"castAsScalar", "use as.scalar"},
    {"federated", "there are no federated workers; use read"},
    {"getCategoricalMask", "build the mask from the transform's specification"},
    {"lineage", "lineage traces are not kept"},
    {"local", "there is no Spark to collect from; use the matrix itself"},
    {"quantize_compress", "matrices are never compressed; use floor(X * scale)"},
    {"range", "use min and max"},
    {"read.csv", "use read with format=\"csv\""},
    {"readMM", "use read with format=\"mm\""},
    {"sql", "export the table and use read"},
    {"tensor", "use a matrix with a row for each item"},
};

// The functions of SystemDS's library that stdlib/builtin lacks.
static const char unshipped[] =
    "abstain adasyn ampute apply_pipeline autoencoder_2layer bandit bivar cooccurrenceMatrix "
    "correctTypos correctTyposApply cox cspline csplineCG csplineDS dedup deepWalk "
    "denialConstraints differenceStatistics discoverFD dmv ema executePipeline fdr ffPredict "
    "ffTrain fit_pipeline fixInvalidLengths fixInvalidLengthsApply flattenQuantile frameSort "
    "frequencyEncode frequencyEncodeApply garch glove hospitalResidencyMatch hyperband "
    "img_brightness img_brightness_linearized img_crop img_crop_linearized img_cutout "
    "img_cutout_linearized img_invert img_invert_linearized img_mirror img_mirror_linearized "
    "img_posterize img_posterize_linearized img_rotate img_rotate_linearized img_sample_pairing "
    "img_sample_pairing_linearized img_shear img_shear_linearized img_transform "
    "img_transform_linearized img_translate img_translate_linearized impurityMeasures "
    "imputeByFD imputeByFDApply imputeByKNN incSliceLine independentSubnetTrain km knnGraph "
    "lenetPredict lenetTrain matrixProfile mdedup mice miceApply msmape nrmse outlier "
    "outlierByArima ppca psnr quantizeByCluster raGroupby raJoin raSelection selectByVarThresh "
    "ses shapExplainer sherlock sherlockPredict slicefinder sliceLine sliceLineDebug "
    "sliceLineExtract smape stableMarriage statsNA stratstats symmetricDifference tomeklink "
    "topk_cleaning underSampling vectorToCsv wer WoE WoEApply xgboost "
    "xgboostPredictClassification xgboostPredictRegression ";

void refuse_if_unsupported(Failure *failure, Site site, const char *name) {
    for (int i = 0; i < COUNT_OF(unsupported); i++) {
        if (strcmp(unsupported[i].name, name) == 0) {
            FAIL_AT(failure, site, "Gram does not support SystemDS's %s: %s", name,
                    unsupported[i].advice);
        }
    }
    for (Span rest = span_of(unshipped); span_length(rest) > 0;) {
        if (span_equals(span_take_until(&rest, ' '), name)) {
            FAIL_AT(failure, site,
                    "Gram does not ship SystemDS's library function %s; to use it, point --lib or "
                    "GRAM_PATH at the scripts folder of SystemDS, which holds builtin/%s.dml",
                    name, name);
        }
    }
}
