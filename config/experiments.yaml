# An experiment is a name and the settings in which it differs from its base.
# docs/experiments.md explains base, recipe, members, seeds and sweep.

# CVLNM drafts and CMA-DM deliberates.
cvlnm: {}

# ---- The CVLNM paper ----

cvlnm-single-pass:
  model: {deliberate: false}

# Table 2, from the whole model down.
mh-att-z-ls: {base: cvlnm-single-pass, model: {cvlnm: {memory: false}}}
mh-att-z-reason: {base: cvlnm-single-pass, xe: {syntax_weight: 0}, scst: {syntax_weight: 0}}
mh-att-z: {base: mh-att-z-reason, model: {cvlnm: {memory: false}}}
mh-att: {base: mh-att-z, model: {cvlnm: {layout: false}}}
lstm-z: {base: mh-att-z, model: {cvlnm: {controller: lstm}}}
lstm: {base: lstm-z, model: {cvlnm: {layout: false}}}
col-s: {base: mh-att-z}
col-h: {base: col-s, model: {cvlnm: {fusion: hard}}}
col-1: {base: col-s, model: {cvlnm: {fusion: ones}}}
module-o: {base: col-s, model: {cvlnm: {modules: object}}}
module-a: {base: col-s, model: {cvlnm: {modules: attribute}}}
module-r: {base: col-s, model: {cvlnm: {modules: relation}}}

cvlnm-lambda-0.1: {base: cvlnm-single-pass, xe: {syntax_weight: 0.1}, scst: {syntax_weight: 0.1}}
cvlnm-lambda-1: {base: cvlnm-single-pass, xe: {syntax_weight: 1}, scst: {syntax_weight: 1}}
cvlnm-lambda-5: {base: cvlnm-single-pass, xe: {syntax_weight: 5}, scst: {syntax_weight: 5}}
cvlnm-plus: {base: cvlnm-single-pass, visual_genome: {top_objects: 1600, top_attributes: 400}}

# Table 4. These decode with the trained cvlnm-single-pass.
without-module-o: {base: cvlnm-single-pass, decoding: {without_module: object}}
without-module-a: {base: cvlnm-single-pass, decoding: {without_module: attribute}}
without-module-r: {base: cvlnm-single-pass, decoding: {without_module: relation}}
without-module-f: {base: cvlnm-single-pass, decoding: {without_module: function}}

# Tables 6 and 7.
cvlnm-star:
  base: cvlnm-single-pass
  xe: {sampling_rise: 0.05, decay: 0.5, patience: 3}
  scst: {decay: 0.5, patience: 3}
cvlnm-ensemble:
  members:
    - cvlnm-single-pass/seed-0
    - cvlnm-single-pass/seed-1
    - cvlnm-single-pass/seed-2
    - cvlnm-single-pass/seed-3

# Table 8. Attribute labels would give away what the missing captions say.
module-o-x5: {base: module-o, training_captions: 5}
module-o-x4: {base: module-o-x5, training_captions: 4}
module-o-x3: {base: module-o-x5, training_captions: 3}
module-o-x2: {base: module-o-x5, training_captions: 2}
module-o-x1: {base: module-o-x5, training_captions: 1}
mh-att-z-x5: {base: mh-att-z, training_captions: 5, model: {cvlnm: {attribute_features: false}}}
mh-att-z-x4: {base: mh-att-z-x5, training_captions: 4}
mh-att-z-x3: {base: mh-att-z-x5, training_captions: 3}
mh-att-z-x2: {base: mh-att-z-x5, training_captions: 2}
mh-att-z-x1: {base: mh-att-z-x5, training_captions: 1}
mh-att-z-ls-x5: {base: mh-att-z-ls, training_captions: 5, model: {cvlnm: {attribute_features: false}}}
mh-att-z-ls-x4: {base: mh-att-z-ls-x5, training_captions: 4}
mh-att-z-ls-x3: {base: mh-att-z-ls-x5, training_captions: 3}
mh-att-z-ls-x2: {base: mh-att-z-ls-x5, training_captions: 2}
mh-att-z-ls-x1: {base: mh-att-z-ls-x5, training_captions: 1}

# The released code's differences from the paper, and the controller as the paper prints it.
cvlnm-released:
  base: cvlnm-single-pass
  model: {cvlnm: {mean_features: true, relation: transformer, lstm_residual: true}}
cvlnm-printed: {base: cvlnm-single-pass, model: {cvlnm: {controller: printed}}}

# ---- The CMA-DM paper ----

# Table I.
att2in-cma-dm: {recipe: cma-dm, model: {drafter: att2in}}
att2in: {base: att2in-cma-dm, model: {deliberate: false}}
updown-cma-dm: {recipe: cma-dm, model: {drafter: updown}}
updown: {base: updown-cma-dm, model: {deliberate: false}}
aoanet-cma-dm: {recipe: cma-dm, model: {drafter: aoanet}}
aoanet: {base: aoanet-cma-dm, model: {deliberate: false}}

# Table IV. Every SCST run starts from the XE model of aoanet-cma-dm.
xe-trade-off-10: {base: aoanet-cma-dm, xe: {trade_off: 10}}
xe-trade-off-5: {base: aoanet-cma-dm, xe: {trade_off: 5}}
xe-trade-off-2: {base: aoanet-cma-dm, xe: {trade_off: 2}}
xe-trade-off-1: {base: aoanet-cma-dm, xe: {trade_off: 1}}
xe-trade-off-0.5: {base: aoanet-cma-dm, xe: {trade_off: 0.5}}
xe-trade-off-0.2: {base: aoanet-cma-dm, xe: {trade_off: 0.2}}
xe-trade-off-0.1: {base: aoanet-cma-dm, xe: {trade_off: 0.1}}
scst-trade-off-10: {base: aoanet-cma-dm, scst: {trade_off: 10}}
scst-trade-off-5: {base: aoanet-cma-dm, scst: {trade_off: 5}}
scst-trade-off-2: {base: aoanet-cma-dm, scst: {trade_off: 2}}
scst-trade-off-1: {base: aoanet-cma-dm, scst: {trade_off: 1}}
scst-trade-off-0.5: {base: aoanet-cma-dm, scst: {trade_off: 0.5}}
scst-trade-off-0.2: {base: aoanet-cma-dm, scst: {trade_off: 0.2}}
scst-trade-off-0.1: {base: aoanet-cma-dm, scst: {trade_off: 0.1}}

# Table II, after XE at a trade-off of 1.
cma-cross: {base: xe-trade-off-1, model: {deliberator: {residual: none}}}
cma-ungated: {base: cma-cross, model: {deliberator: {gating: none}}}
cma-cross-without-query: {base: cma-cross, model: {deliberator: {gating: cross-without-query}}}
cma-joint: {base: cma-cross, model: {deliberator: {gating: joint}}}
cma-complementary: {base: cma-cross, model: {deliberator: {gating: complementary}}}
cma-residual-image: {base: cma-cross, model: {deliberator: {residual: image}}}
cma-residual-draft: {base: cma-cross, model: {deliberator: {residual: draft}}}
cma-residual-both: {base: cma-cross, model: {deliberator: {residual: both}}}
attend-both: {base: cma-cross, model: {deliberator: {gating: plain}}}
attend-image: {base: attend-both, model: {deliberator: {attends: image}}}
attend-draft: {base: attend-both, model: {deliberator: {attends: draft}}}

# Table III, likewise.
refiner-0: {base: xe-trade-off-1, model: {aoanet: {layers: 0}}}
refiner-3: {base: xe-trade-off-1, model: {aoanet: {layers: 3}}}
refiner-6: {base: xe-trade-off-1, model: {aoanet: {layers: 6}}}

# ---- Later baselines, which docs/drafters.md describes ----

transformer-cma-dm: {recipe: transformer, model: {drafter: transformer}}
transformer: {base: transformer-cma-dm, model: {deliberate: false}}
m2: {base: transformer, model: {transformer: {memory_slots: 40, meshed: true}}}
