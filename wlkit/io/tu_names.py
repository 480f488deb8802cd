"""The data sets of TUDataset (Morris et al. 2020) that download without the `tu:` prefix."""

_CANCER_SCREENS = "MCF-7 MOLT-4 NCI-H23 OVCAR-8 P388 PC-3 SF-295 SN12C SW-620 UACC257 Yeast"
_TOX21_ASSAYS = "AhR AR AR-LBD ARE aromatase ATAD5 ER ER-LBD HSE MMP p53 PPAR-gamma"
_CONTACT_NETWORKS = "dblp facebook highschool infectious mit tumblr"
_OTHER_NAMES = """
    AIDS alchemy_full aspirin benzene BZR BZR_MD COX2 COX2_MD DHFR DHFR_MD ER_MD ethanol
    FRANKENSTEIN malonaldehyde MUTAG Mutagenicity naphthalene NCI1 NCI109 PTC_FM PTC_FR PTC_MM
    PTC_MR QM9 salicylic_acid toluene uracil ZINC_full ZINC_test ZINC_train ZINC_val
    DD ENZYMES KKI OHSU Peking_1 PROTEINS PROTEINS_full
    COIL-DEL COIL-RAG Cuneiform Fingerprint FIRSTMM_DB Letter-high Letter-low Letter-med MSRC_9
    MSRC_21 MSRC_21C
    COLLAB DBLP_v1 deezer_ego_nets github_stargazers IMDB-BINARY IMDB-MULTI REDDIT-BINARY
    REDDIT-MULTI-5K REDDIT-MULTI-12K reddit_threads twitch_egos TWITTER-Real-Graph-Partial
    COLORS-3 SYNTHETIC SYNTHETICnew Synthie TRIANGLES
"""

TU_NAMES = (
    *_OTHER_NAMES.split(),
    *(screen + hydrogens for screen in _CANCER_SCREENS.split() for hydrogens in ("", "H")),
    *(f"{network}_ct{task}" for network in _CONTACT_NETWORKS.split() for task in (1, 2)),
    *(
        f"Tox21_{assay}_{split}"
        for assay in _TOX21_ASSAYS.split()
        for split in ("training", "testing", "evaluation")
    ),
)
