# What a reader sees in place of the names in results.csv. A name that is not here is shown as it is.
dataset:
  seaborn-diamonds: Diamonds
  seaborn-mpg: Auto MPG
  seaborn-tips: Tips
  adbench-aloi: ALOI
  adbench-campaign: Campaign
  adbench-musk: Musk
  adbench-smtp: SMTP
  adbench-wpbc: WPBC
  uci-naval: Naval
  htru2: HTRU2
  wine-white: White wine
  wine-red: Red wine
  yeast: Yeast
  wine: Wine
  diabetes: Diabetes
  breast-cancer: Breast cancer
  banana: Banana
  kidney: Kidney
  rings: Rings
  river: River
  wave: Wave
  gaussian: Gaussian
  proposal-x1.1: Proposal 1.1 × as wide
  proposal-x1.5: Proposal 1.5 × as wide
  proposal-x3: Proposal 3 × as wide
  ising-4: Ising 4 × 4
  ising-8: Ising 8 × 8
  ising-12: Ising 12 × 12
  potts-6: Potts 6 × 6
  non-negative-20: Non-negative Gaussian
  von-mises-10: von Mises
  bingham-10: Bingham
  regression: Regression
  funnel: Funnel
  scattered-modes: 40 modes
  many-wells: Many wells
  mnist: MNIST
  digits: Digits
  celeba: CelebA
  cifar10: CIFAR-10
  wmt: WMT
  wmt-10k: WMT (10k)
  coco: COCO
  coco-10k: COCO (10k)
  pydoc: Python's help
  multigoal: Plane
  reacher: Reacher
  hopper: Hopper
  walker2d: Walker2d
  swimmer: Swimmer
  gmm-fit: 5 modes on a line
  gmm-fit-grid: 16 modes on a grid
  gmm-fit-10d: 12 modes in 10 columns
  gmm-vi: Appendix C's target
  gmm-vi-3d: 5 modes in 3 columns
  gmm-vi-20d: 16 modes in 20 columns
  gmm-vi-far: 10 far, narrow modes
  kddcup: KDD Cup 1999

method:
  fml: FML
  fml-paper: FML as published
  fml-bare: FML (bare network)
  fml-constant: FML (constant step)
  fml-quick: FML (one sample)
  fml-mean: FML (dual at the mean)
  fml-network: FML (dual network)
  fml-regularised: FML (regularised)
  fml-density: FML (tuned λ)
  fml-value: FML (learned value)
  proposal: Proposal alone
  mc: Naive Monte Carlo
  reverse: Reverse Monte Carlo
  nce: NCE
  sm: Score matching
  ssm: Sliced score matching
  cd: Contrastive divergence
  pcd: Persistent CD
  dde: DDE
  kef: Kernel family
  kde: KDE
  flow: Spline flow
  nsf: Spline flow
  maf: MAF
  gmm: Validated mixture
  gmm-paper: Paper's mixture
  exact-mle: Exact MLE
  exact: Exact
  pseudo-likelihood: Pseudo-likelihood
  hais: HAIS
  importance: Importance sampling
  laplace: Laplace
  vi: VAE
  stein: Stein GAN
  amortised-svgd: Amortised SVGD
  svgd: SVGD
  cart: Sequential CART
  knn: Nearest neighbours
  iforest: Isolation forest
  iforest-raw: Forest on raw rows
  missforest: MissForest
  boosted: Boosted mean
  vae: VAE
  iwae: IWAE
  lstm: LSTM alone
  gan: Plain GAN
  mixture: Mixture alone
  dfm: DFM
  sac: SAC
  random: Random policy
  nsvgd: Nonlinear SVGD
  nsvgd-paper: Stein step as published
  nsvgd-graph: Stein step (graph cut)
  plain: No Stein step
  plain-graph: No step (graph cut)
  nsvgd-16: Stein step (16 Gaussians)
  plain-16: No step (16 Gaussians)
  em: EM (same start)
  em-kmeans: EM from k-means
  kmeans: k-means
  graph-cut: Graph cut

# The methods that take each of fml.style's colours, in its order. No two of an experiment's first eleven share one.
colours:
  - [fml]
  - [mc, fml-paper, nsvgd-paper, svgd, cart, knn, missforest, boosted, pcd, hais]
  - [nce, vae, gan, plain, sac, reverse, pseudo-likelihood, importance]
  - [sm, iwae, dfm, em, iforest, amortised-svgd, proposal, kmeans, laplace]
  - [cd, maf, lstm, mixture, em-kmeans, iforest-raw, graph-cut, fml-network]
  - [fml-constant, fml-quick, fml-density, fml-value, fml-bare, nsvgd-graph, nsvgd-16, kef]
  - [exact-mle, exact, gmm-paper]
  - [dde, fml-regularised, plain-graph, plain-16]
  - [kde, fml-mean]
  - [flow, nsf, nsvgd]
  - [ssm, gmm, random]

# The variables of sweeps are here too.
metric:
  length: Further steps, as a multiple
  dataset: Data set
  method: Method
  n: Rows
  step: Step
  draws: Draws a step
  columns: Columns
  samples: Samples a row
  tau: τ
  alpha: First α
  strength: λ
  dirty: Anomalies in training
  log_likelihood: Log-likelihood (nats)
  proposal_log_likelihood: Proposal's log-likelihood (nats)
  nll: NLL (nats)
  kl: KL divergence (nats)
  kl_per_column: KL a column (nats)
  kl_to_exact: KL to the exact policy (nats)
  consistency: Consistency score
  parameter_error: Parameter error
  precision_error: Error in log precision
  distance_to_mle: Distance to exact MLE
  gradient_norm: Norm of the exact gradient
  slope: Slope on logarithmic axes
  log_z_bias: Bias in log Z (nats)
  log_z_error: Error in log Z (nats)
  log_z_learned_error: Error of the learned b (nats)
  log_z_learned: Learned b
  log_z_importance: Importance sampling
  log_z_importance_margin: Its half-width
  log_z_hais: HAIS
  log_z_hais_margin: HAIS's half-width
  log_z_quadrature: Quadrature
  coverage: Coverage
  refused: Share refused
  diverged: Share diverged
  mode_mass_error: Largest error in a mode's mass
  modes_missed: Modes missed
  modes_found: Modes found
  modes: Modes
  energy_distance: Energy distance
  excess_energy: Excess energy
  detection_auc: Judge's AUC
  closer_share: Share nearer a fitted row
  auroc: AUROC
  number_error: Error in numbers (deviations)
  wrong_levels: Share of wrong levels
  rate: Rate (nats)
  distortion: Distortion (nats)
  model_information_lower: Information's lower bound (nats)
  model_rate: Information's upper bound (nats)
  active_units: Active units
  effective_share: Effective share of samples
  classifier_fid: Classifier FID
  classifier_is: Classifier IS
  classifier_accuracy: Classifier's own accuracy
  dino_fd: DINOv2 distance
  fid: FID
  inception_score: Inception Score
  effective_classes: Effective classes
  rarest_class_share: Rarest class's share
  perplexity: Perplexity
  bleu_2: BLEU-2
  bleu_3: BLEU-3
  bleu_4: BLEU-4
  bleu_5: BLEU-5
  self_bleu_4: Self-BLEU-4
  return: Return
  arrival_share: Share that reach a goal
  rarest_goal_share: Share at the rarest goal
  accuracy: Accuracy
  test_accuracy: Test accuracy
  nmi: NMI
  ari: ARI
  precision: Precision
  recall: Recall
  f1: F1
  validation_log_likelihood: Validation log-likelihood (nats)
  validation_nll: Validation NLL (nats)
  validation_classifier_fid: Validation classifier FID
  validation_classifier_is: Validation classifier IS
  validation_effective_classes: Effective classes
  fit_seconds: Seconds to fit
  seconds: Seconds
  sampler_seconds: Seconds
  synthesis_seconds: Seconds
  imputation_seconds: Seconds
  regression_seconds: Seconds

family:
  uci: Densities of tables
  toy: Toy problems
  energy: Unnormalised models
  table: Questions about tables
  vae: Images
  text: Text
  gan: GANs
  rl: Policies
  stein: Nonlinear SVGD
