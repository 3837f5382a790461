# Each entry makes results/tables/<name>.md, .csv, .tex and .png. See docs/experiments.md.
# `published` has a paper's figures on COCO. A single one is of the main column: CIDEr unless `main` says so.

cvlnm-table-2:
  title: "CVLNM, Table 2: ablations"
  columns: [Bleu_4, METEOR, ROUGE_L, CIDEr, SPICE, CHAIRs, CHAIRi]
  rows:
    Module/O: {run: module-o, published: 123.1}
    Module/A: {run: module-a, published: 121.9}
    Module/R: {run: module-r, published: 123.8}
    Col/1: {run: col-1, published: 125.6}
    Col/H: {run: col-h, published: 126.1}
    Col/S (MH-ATT+Z): {run: col-s, published: 127.3}
    LSTM: {run: lstm, published: 125.7}
    LSTM+Z: {run: lstm-z, published: 126.3}
    MH-ATT: {run: mh-att, published: 126.7}
    MH-ATT+Z+Reason: {run: mh-att-z-reason, published: 128.6}
    MH-ATT+Z+Ls: {run: mh-att-z-ls, published: 128.4}
    CVLNM: {run: cvlnm-single-pass, published: 129.5}
    CVLNM (lambda = 0.1): {run: cvlnm-lambda-0.1, published: 129.2}
    CVLNM (lambda = 1): {run: cvlnm-lambda-1, published: 129.4}
    CVLNM (lambda = 5): {run: cvlnm-lambda-5, published: 129.2}
    CVLNM+: {run: cvlnm-plus, published: 130.1}

cvlnm-table-3:
  title: "CVLNM, Table 3: recall by part of speech"
  columns: [noun_recall, adjective_recall, verb_recall, preposition_recall, quantifier_recall]
  main: noun_recall
  rows:
    Module/A: {run: module-a, published: 42.4}
    Module/O: {run: module-o, published: 44.5}
    Module/R: {run: module-r, published: 44.3}
    LSTM: {run: lstm, published: 45.2}
    MH-ATT: {run: mh-att, published: 45.5}
    MH-ATT+Z: {run: mh-att-z, published: 46.3}
    MH-ATT+Z+Ls: {run: mh-att-z-ls, published: 47.6}

cvlnm-table-4:
  title: "CVLNM, Table 4: each module's share of the words"
  columns: [object_share, attribute_share, relation_share, function_share]
  main: object_share
  rows:
    All modules: {run: cvlnm-single-pass, published: 54}
    Without Module/O: {run: without-module-o, published: 24}
    Without Module/A: {run: without-module-a, published: 63}
    Without Module/R: {run: without-module-r, published: 62}
    Without Module/F: {run: without-module-f, published: 61}

cvlnm-table-5:
  title: "CVLNM, Table 5: accuracy of the predicted layout"
  columns: [object_accuracy, attribute_accuracy, relation_accuracy, function_accuracy, layout_accuracy]
  main: layout_accuracy
  rows:
    LSTM: {run: lstm, published: 59.4}
    MH-ATT: {run: mh-att, published: 64.2}
    MH-ATT+Z: {run: mh-att-z, published: 68.6}
    MH-ATT+Z+Ls: {run: mh-att-z-ls, published: 77.6}

cvlnm-table-6:
  title: "CVLNM, Table 6: after XE and after SCST"
  columns: [Bleu_4, METEOR, ROUGE_L, CIDEr, SPICE]
  source: Table 6 of Yang et al., "Learning to Collocate Visual-Linguistic Neural Modules for Image Captioning"
  rows:
    SCST, XE: {source: Rennie et al. 2017, published: {Bleu_4: 30.0, METEOR: 25.9, ROUGE_L: 53.4, CIDEr: 99.4}}
    StackCap, XE: {source: Gu et al. 2017, published: {Bleu_4: 35.2, METEOR: 26.5, CIDEr: 109.1}}
    NBT, XE: {source: Lu et al. 2018, published: {Bleu_4: 34.7, METEOR: 27.1, CIDEr: 108.9, SPICE: 20.1}}
    Up-Down, XE: {source: Anderson et al. 2018, published: {Bleu_4: 36.2, METEOR: 27.0, ROUGE_L: 56.4, CIDEr: 113.5, SPICE: 20.3}}
    RFNet, XE: {source: Jiang et al. 2018, published: {Bleu_4: 37.0, METEOR: 27.9, ROUGE_L: 57.3, CIDEr: 116.3, SPICE: 20.8}}
    GCN-LSTM, XE: {source: Yao et al. 2018, published: {Bleu_4: 36.8, METEOR: 27.9, ROUGE_L: 57.0, CIDEr: 116.3, SPICE: 20.9}}
    LBPF, XE: {source: Qin et al. 2019, published: {Bleu_4: 37.4, METEOR: 28.1, ROUGE_L: 57.5, CIDEr: 116.4, SPICE: 21.2}}
    SGAE, XE: {source: Yang and Tang et al. 2019, published: {Bleu_4: 36.9, METEOR: 27.7, ROUGE_L: 57.2, CIDEr: 116.7, SPICE: 20.9}}
    CNM, XE: {source: Yang and Zhang et al. 2019, published: {Bleu_4: 37.1, METEOR: 27.9, ROUGE_L: 57.3, CIDEr: 116.6, SPICE: 20.8}}
    HIP+Up-Down, XE: {source: Yao et al. 2019, published: {Bleu_4: 37.0, METEOR: 28.1, ROUGE_L: 57.1, CIDEr: 116.6, SPICE: 21.2}}
    HIP+GCN-LSTM, XE: {source: Yao et al. 2019, published: {Bleu_4: 38.0, METEOR: 28.6, ROUGE_L: 57.8, CIDEr: 120.3, SPICE: 21.4}}
    ETA, XE: {source: Li et al. 2019, published: {Bleu_4: 37.1, METEOR: 28.2, ROUGE_L: 57.1, CIDEr: 117.9, SPICE: 21.4}}
    ToW, XE: {source: Herdade et al. 2019, published: {Bleu_4: 35.5, METEOR: 28.0, ROUGE_L: 56.6, CIDEr: 115.3, SPICE: 21.2}}
    AoANet, XE: {source: Huang et al. 2019, published: {Bleu_4: 37.2, METEOR: 28.4, ROUGE_L: 57.5, CIDEr: 119.8, SPICE: 21.3}}
    CVLNM, XE: {run: cvlnm-single-pass/xe, published: {Bleu_4: 37.3, METEOR: 28.2, ROUGE_L: 57.6, CIDEr: 117.1, SPICE: 21.2}}
    CVLNM*, XE: {run: cvlnm-star/xe, published: {Bleu_4: 37.4, METEOR: 28.3, ROUGE_L: 57.8, CIDEr: 119.2, SPICE: 21.3}}
    SCST, SCST: {source: Rennie et al. 2017, published: {Bleu_4: 34.2, METEOR: 26.7, ROUGE_L: 55.7, CIDEr: 114.0}}
    StackCap, SCST: {source: Gu et al. 2017, published: {Bleu_4: 36.1, METEOR: 27.4, CIDEr: 120.4}}
    Up-Down, SCST: {source: Anderson et al. 2018, published: {Bleu_4: 36.3, METEOR: 27.7, ROUGE_L: 56.9, CIDEr: 120.1, SPICE: 21.4}}
    RFNet, SCST: {source: Jiang et al. 2018, published: {Bleu_4: 37.9, METEOR: 28.3, ROUGE_L: 58.3, CIDEr: 125.7, SPICE: 21.7}}
    GCN-LSTM, SCST: {source: Yao et al. 2018, published: {Bleu_4: 38.2, METEOR: 28.5, ROUGE_L: 58.3, CIDEr: 127.6, SPICE: 22.0}}
    CAVP, SCST: {source: Zha et al. 2019, published: {Bleu_4: 38.6, METEOR: 28.3, ROUGE_L: 58.5, CIDEr: 126.3, SPICE: 21.6}}
    LBPF, SCST: {source: Qin et al. 2019, published: {Bleu_4: 38.3, METEOR: 28.5, ROUGE_L: 58.4, CIDEr: 127.6, SPICE: 22.0}}
    SGAE, SCST: {source: Yang and Tang et al. 2019, published: {Bleu_4: 38.4, METEOR: 28.4, ROUGE_L: 58.6, CIDEr: 127.8, SPICE: 22.1}}
    CNM, SCST: {source: Yang and Zhang et al. 2019, published: {Bleu_4: 38.9, METEOR: 28.4, ROUGE_L: 58.8, CIDEr: 127.9, SPICE: 22.0}}
    HIP+Up-Down, SCST: {source: Yao et al. 2019, published: {Bleu_4: 38.2, METEOR: 28.4, ROUGE_L: 58.3, CIDEr: 127.2, SPICE: 21.9}}
    HIP+GCN-LSTM, SCST: {source: Yao et al. 2019, published: {Bleu_4: 39.1, METEOR: 28.9, ROUGE_L: 59.2, CIDEr: 130.6, SPICE: 22.3}}
    ETA, SCST: {source: Li et al. 2019, published: {Bleu_4: 39.3, METEOR: 28.8, ROUGE_L: 58.9, CIDEr: 126.6, SPICE: 22.7}}
    ToW, SCST: {source: Herdade et al. 2019, published: {Bleu_4: 38.6, METEOR: 28.7, ROUGE_L: 58.4, CIDEr: 128.3, SPICE: 22.6}}
    AoANet, SCST: {source: Huang et al. 2019, published: {Bleu_4: 38.9, METEOR: 29.2, ROUGE_L: 58.8, CIDEr: 129.8, SPICE: 22.4}}
    CVLNM, SCST: {run: cvlnm-single-pass, published: {Bleu_4: 39.4, METEOR: 28.7, ROUGE_L: 59.1, CIDEr: 129.5, SPICE: 22.2}}
    CVLNM*, SCST: {run: cvlnm-star, published: {Bleu_4: 39.6, METEOR: 29.1, ROUGE_L: 59.4, CIDEr: 130.2, SPICE: 22.5}}

cvlnm-table-7:
  title: "CVLNM, the rows of Table 7, scored locally and not by COCO's server"
  columns: [Bleu_3, Bleu_4, METEOR, ROUGE_L, CIDEr]
  rows:
    CVLNM: cvlnm-single-pass
    CVLNM-Ensemble: cvlnm-ensemble

cvlnm-table-8:
  title: "CVLNM, Table 8: X captions an image"
  columns: [CIDEr]
  rows:
    Module/O&5: {run: module-o-x5, against: module-o-x5, published: 123.1}
    Module/O&4: {run: module-o-x4, against: module-o-x5, published: 122.2}
    Module/O&3: {run: module-o-x3, against: module-o-x5, published: 120.8}
    Module/O&2: {run: module-o-x2, against: module-o-x5, published: 119.0}
    Module/O&1: {run: module-o-x1, against: module-o-x5, published: 116.3}
    MH-ATT+Z&5: {run: mh-att-z-x5, against: mh-att-z-x5, published: 127.1}
    MH-ATT+Z&4: {run: mh-att-z-x4, against: mh-att-z-x5, published: 126.6}
    MH-ATT+Z&3: {run: mh-att-z-x3, against: mh-att-z-x5, published: 125.7}
    MH-ATT+Z&2: {run: mh-att-z-x2, against: mh-att-z-x5, published: 124.1}
    MH-ATT+Z&1: {run: mh-att-z-x1, against: mh-att-z-x5, published: 122.6}
    MH-ATT+Z+Ls&5: {run: mh-att-z-ls-x5, against: mh-att-z-ls-x5, published: 128.4}
    MH-ATT+Z+Ls&4: {run: mh-att-z-ls-x4, against: mh-att-z-ls-x5, published: 128.1}
    MH-ATT+Z+Ls&3: {run: mh-att-z-ls-x3, against: mh-att-z-ls-x5, published: 127.4}
    MH-ATT+Z+Ls&2: {run: mh-att-z-ls-x2, against: mh-att-z-ls-x5, published: 126.3}
    MH-ATT+Z+Ls&1: {run: mh-att-z-ls-x1, against: mh-att-z-ls-x5, published: 124.8}

cma-dm-table-1:
  title: "CMA-DM, Table I: each drafter alone, drafting and deliberated"
  columns: [Bleu_1, Bleu_2, Bleu_3, Bleu_4, METEOR, ROUGE_L, CIDEr, SPICE, WMD]
  rows:
    Att2in, XE: {run: att2in/xe, published: 112.2}
    Att2in (drafting), XE: {run: att2in-cma-dm/xe, draft: true, published: 111.7}
    Att2in + CMA-DM, XE: {run: att2in-cma-dm/xe, published: 118.7}
    Up-Down, XE: {run: updown/xe, published: 113.7}
    Up-Down (drafting), XE: {run: updown-cma-dm/xe, draft: true, published: 113.0}
    Up-Down + CMA-DM, XE: {run: updown-cma-dm/xe, published: 115.1}
    AoANet, XE: {run: aoanet/xe, published: 118.4}
    AoANet (drafting), XE: {run: aoanet-cma-dm/xe, draft: true, published: 116.2}
    AoANet + CMA-DM, XE: {run: aoanet-cma-dm/xe, published: 120.2}
    Att2in, SCST: {run: att2in, published: 118.4}
    Att2in (drafting), SCST: {run: att2in-cma-dm, draft: true, published: 114.3}
    Att2in + CMA-DM, SCST: {run: att2in-cma-dm, published: 121.9}
    Up-Down, SCST: {run: updown, published: 124.1}
    Up-Down (drafting), SCST: {run: updown-cma-dm, draft: true, published: 122.5}
    Up-Down + CMA-DM, SCST: {run: updown-cma-dm, published: 125.0}
    AoANet, SCST: {run: aoanet, published: 128.9}
    AoANet (drafting), SCST: {run: aoanet-cma-dm, draft: true, published: 128.3}
    AoANet + CMA-DM, SCST: {run: aoanet-cma-dm, published: 129.0}

cma-dm-table-2:
  title: "CMA-DM, Table II: the attention, after XE"
  columns: [Bleu_1, Bleu_2, Bleu_3, Bleu_4, METEOR, ROUGE_L, CIDEr, SPICE, WMD]
  rows:
    Plain attention to the image: {run: attend-image/xe, published: 116.4}
    Plain attention to the draft: {run: attend-draft/xe, published: 110.2}
    Plain attention to both: {run: attend-both/xe, published: 116.8}
    No gates: cma-ungated/xe
    Cross gates without the query: cma-cross-without-query/xe
    Joint gates: cma-joint/xe
    One complementary gate: cma-complementary/xe
    Cross gates, for CMA-(d): {run: cma-cross/xe, published: 118.2}
    With a residual on the image: {run: cma-residual-image/xe, published: 119.7}
    With a residual on the draft: {run: cma-residual-draft/xe, published: 115.6}
    With a residual on both: {run: cma-residual-both/xe, published: 116.6}

cma-dm-table-3:
  title: "CMA-DM, Table III: the refining encoder, after XE"
  columns: [Bleu_4, ROUGE_L, CIDEr, SPICE]
  rows:
    FC + ReLU, drafting: {run: refiner-0/xe, draft: true, published: 114.1}
    FC + ReLU, deliberation: {run: refiner-0/xe, published: 117.2}
    3 AoA, drafting: {run: refiner-3/xe, draft: true, published: 116.7}
    3 AoA, deliberation: {run: refiner-3/xe, published: 117.9}
    6 AoA, drafting: {run: refiner-6/xe, draft: true, published: 117.2}
    6 AoA, deliberation: {run: refiner-6/xe, published: 119.7}

cma-dm-table-4:
  title: "CMA-DM, Table IV: the trade-off"
  columns: [Bleu_4, ROUGE_L, CIDEr]
  rows:
    XE at 10, drafting: {run: xe-trade-off-10/xe, draft: true, published: 112.3}
    XE at 10, deliberation: {run: xe-trade-off-10/xe, published: 115.2}
    XE at 5, drafting: {run: xe-trade-off-5/xe, draft: true, published: 113.4}
    XE at 5, deliberation: {run: xe-trade-off-5/xe, published: 116.9}
    XE at 2, drafting: {run: xe-trade-off-2/xe, draft: true, published: 115.1}
    XE at 2, deliberation: {run: xe-trade-off-2/xe, published: 118.0}
    XE at 1, drafting: {run: xe-trade-off-1/xe, draft: true, published: 115.6}
    XE at 1, deliberation: {run: xe-trade-off-1/xe, published: 119.7}
    XE at 0.5, drafting: {run: xe-trade-off-0.5/xe, draft: true, published: 116.3}
    XE at 0.5, deliberation: {run: xe-trade-off-0.5/xe, published: 118.5}
    XE at 0.2, drafting: {run: xe-trade-off-0.2/xe, draft: true, published: 116.7}
    XE at 0.2, deliberation: {run: xe-trade-off-0.2/xe, published: 120.2}
    XE at 0.1, drafting: {run: xe-trade-off-0.1/xe, draft: true, published: 116.3}
    XE at 0.1, deliberation: {run: xe-trade-off-0.1/xe, published: 119.7}
    SCST at 10, drafting: {run: scst-trade-off-10, draft: true, published: 127.9}
    SCST at 10, deliberation: {run: scst-trade-off-10, published: 125.6}
    SCST at 5, drafting: {run: scst-trade-off-5, draft: true, published: 128.1}
    SCST at 5, deliberation: {run: scst-trade-off-5, published: 126.4}
    SCST at 2, drafting: {run: scst-trade-off-2, draft: true, published: 127.9}
    SCST at 2, deliberation: {run: scst-trade-off-2, published: 126.5}
    SCST at 1, drafting: {run: scst-trade-off-1, draft: true, published: 128.3}
    SCST at 1, deliberation: {run: scst-trade-off-1, published: 127.5}
    SCST at 0.5, drafting: {run: scst-trade-off-0.5, draft: true, published: 127.8}
    SCST at 0.5, deliberation: {run: scst-trade-off-0.5, published: 127.8}
    SCST at 0.2, drafting: {run: scst-trade-off-0.2, draft: true, published: 127.9}
    SCST at 0.2, deliberation: {run: scst-trade-off-0.2, published: 128.4}
    SCST at 0.1, drafting: {run: scst-trade-off-0.1, draft: true, published: 128.3}
    SCST at 0.1, deliberation: {run: scst-trade-off-0.1, published: 129.0}

cma-dm-table-5:
  title: "CMA-DM, Table V: after XE and after SCST"
  columns: [Bleu_1, Bleu_4, METEOR, ROUGE_L, CIDEr, SPICE]
  # The paper's figures for the run aoanet are those of its row AoANet*, the released model.
  source: >-
    Table V of Lian et al., "Cross Modification Attention Based Deliberation Model for Image Captioning".
    The SPICE of AoANet + CMA-DM after XE is from its Table I, since Table V prints that model's WMD in its place
  rows:
    NIC, XE: {source: Vinyals et al. 2016, published: {Bleu_4: 29.6, METEOR: 25.2, ROUGE_L: 52.6, CIDEr: 94.0}}
    Att2in, XE: {source: Rennie et al. 2017, published: {Bleu_4: 31.3, METEOR: 26.0, ROUGE_L: 54.3, CIDEr: 101.3}}
    Up-Down, XE: {source: Anderson et al. 2018, published: {Bleu_1: 77.2, Bleu_4: 36.2, METEOR: 27.0, ROUGE_L: 56.4, CIDEr: 113.5, SPICE: 20.3}}
    DA, XE: {source: Gao et al. 2019, published: {Bleu_1: 75.8, Bleu_4: 35.7, METEOR: 27.4, ROUGE_L: 56.2, CIDEr: 111.9, SPICE: 20.5}}
    AoANet (its own paper), XE: {source: Huang et al. 2019, published: {Bleu_1: 77.4, Bleu_4: 37.2, METEOR: 28.4, ROUGE_L: 57.5, CIDEr: 119.8, SPICE: 21.3}}
    Up-Down + MN, XE: {source: Sammani and Elsayed 2019, published: {Bleu_1: 76.9, Bleu_4: 36.1, ROUGE_L: 56.4, CIDEr: 112.3, SPICE: 20.3}}
    Up-Down + RD, XE: {source: Guo et al. 2019, published: {Bleu_4: 36.7, METEOR: 27.8, ROUGE_L: 56.8, CIDEr: 114.5, SPICE: 20.8}}
    GCN-LSTMspa + RD, XE: {source: Guo et al. 2019, published: {Bleu_4: 37.0, METEOR: 27.9, ROUGE_L: 57.1, CIDEr: 116.1, SPICE: 21.0}}
    AoANet + ETN, XE: {source: Sammani and Melas-Kyriazi 2020, published: {Bleu_1: 77.9, Bleu_4: 38.0, ROUGE_L: 57.7, CIDEr: 120.0, SPICE: 21.2}}
    AoANet, XE: {run: aoanet/xe, published: {Bleu_1: 77.3, Bleu_4: 36.9, METEOR: 28.5, ROUGE_L: 57.3, CIDEr: 118.4, SPICE: 21.7}}
    Up-Down + CMA-DM, XE: {run: updown-cma-dm/xe, published: {Bleu_1: 78.0, Bleu_4: 37.5, METEOR: 27.8, ROUGE_L: 57.2, CIDEr: 115.1, SPICE: 20.9}}
    AoANet + CMA-DM, XE: {run: aoanet-cma-dm/xe, published: {Bleu_1: 78.6, Bleu_4: 38.7, METEOR: 28.4, ROUGE_L: 58.2, CIDEr: 120.2, SPICE: 21.4}}
    NIC, SCST: {source: Vinyals et al. 2016, published: {Bleu_4: 31.9, METEOR: 25.5, ROUGE_L: 54.3, CIDEr: 106.3}}
    Att2in, SCST: {source: Rennie et al. 2017, published: {Bleu_4: 33.3, METEOR: 26.3, ROUGE_L: 55.3, CIDEr: 111.4}}
    Up-Down, SCST: {source: Anderson et al. 2018, published: {Bleu_1: 79.8, Bleu_4: 36.3, METEOR: 27.7, ROUGE_L: 56.9, CIDEr: 120.1, SPICE: 21.4}}
    DA, SCST: {source: Gao et al. 2019, published: {Bleu_1: 79.9, Bleu_4: 37.5, METEOR: 28.5, ROUGE_L: 58.2, CIDEr: 125.6, SPICE: 22.3}}
    AoANet (its own paper), SCST: {source: Huang et al. 2019, published: {Bleu_1: 80.2, Bleu_4: 38.9, METEOR: 29.2, ROUGE_L: 58.8, CIDEr: 129.8, SPICE: 22.4}}
    Up-Down + RD, SCST: {source: Guo et al. 2019, published: {Bleu_1: 80.0, Bleu_4: 37.8, METEOR: 28.2, ROUGE_L: 57.9, CIDEr: 125.3, SPICE: 21.7}}
    GCN-LSTMspa + RD, SCST: {source: Guo et al. 2019, published: {Bleu_1: 80.5, Bleu_4: 38.6, METEOR: 28.7, ROUGE_L: 58.7, CIDEr: 128.3, SPICE: 22.3}}
    AoANet + ETN, SCST: {source: Sammani and Melas-Kyriazi 2020, published: {Bleu_1: 80.6, Bleu_4: 39.2, ROUGE_L: 58.9, CIDEr: 128.9, SPICE: 22.6}}
    AoANet, SCST: {run: aoanet, published: {Bleu_1: 80.5, Bleu_4: 39.1, METEOR: 29.0, ROUGE_L: 58.9, CIDEr: 128.9, SPICE: 22.7}}
    Up-Down + CMA-DM, SCST: {run: updown-cma-dm, published: {Bleu_1: 80.1, Bleu_4: 38.0, METEOR: 28.3, ROUGE_L: 58.2, CIDEr: 125.0, SPICE: 21.7}}
    AoANet + CMA-DM, SCST: {run: aoanet-cma-dm, published: {Bleu_1: 80.6, Bleu_4: 39.2, METEOR: 29.0, ROUGE_L: 58.9, CIDEr: 129.0, SPICE: 22.6}}

cma-dm-table-6:
  title: "CMA-DM, the row of Table VI, scored locally and not by COCO's server"
  columns: [Bleu_1, Bleu_2, Bleu_3, Bleu_4, METEOR, ROUGE_L, CIDEr]
  rows:
    AoANet + CMA-DM: aoanet-cma-dm

controllers:
  title: "The controller with residual connections, and as printed"
  columns: [Bleu_4, CIDEr, layout_accuracy]
  rows:
    Residual: cvlnm-single-pass/xe
    Printed: cvlnm-printed/xe
